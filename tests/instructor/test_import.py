import unicodedata

import pytest

from grader.authoring.distribution import tree
from grader.lms import archive
from lms_files import canvas_gradebook, put, worksheet, zipped
from support import gradebook, notebook, solved


@pytest.fixture(params=["zip", "folder", "zipped folder"])
def bring(request, lmgrader, tmp_path_factory):
    def bring(files, **options):
        path = tmp_path_factory.mktemp("download") / "download"
        if request.param == "folder":
            for name, content in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(content)
        else:
            top = "Downloads/week 1/" * (request.param != "zip")
            path.write_bytes(zipped({top + name: content for name, content in files.items()}))
        return lmgrader("import", "lab1", path, **options)

    return bring


def submitted(course):
    return {name[1:]: content for name, content in tree(course / "submitted", "")}


def test_canvas(bring, course):
    output = bring(
        {
            "twina_101_9001_lab1.ipynb": b"a",
            "twina_LATE_102_9002_lab1 (2)-1.ipynb": b"b",
            "学生_103_9003_Übung_1_2_x.ipynb": b"c",
            "学生_103_9004_timestamp.txt": b"2001-01-01",
            "LATE_anon_qX7z2_9005_lab1.ipynb": b"d",
            "zipper_105_9006_work.zip": zipped({"lab1/lab1.ipynb": "e", "__MACOSX/._x": ""}),
            "typist_106_text.html": b"f",
            "__MACOSX/._twina_101_9001_lab1.ipynb": b"",
            ".DS_Store": b"",
            "stray.ipynb": b"g",
        }
    )
    assert submitted(course) == {
        "101/lab1/lab1.ipynb": b"a",
        "102/lab1/lab1 (2)-1.ipynb": b"b",
        "103/lab1/Übung_1_2_x.ipynb": b"c",
        "anon_qX7z2/lab1/lab1.ipynb": b"d",
        "105/lab1/work/lab1/lab1.ipynb": b"e",
        "106/lab1/text.html": b"f",
    }
    assert "stray.ipynb" in output and "timestamp.txt" in output and "MACOSX" not in output
    assert set(output.split("Marked late: ")[1].split("\n")[0].split(", ")) == {"102", "anon_qX7z2"}


def test_moodle(bring, course):
    bring(
        {
            "Twin A_201_assignsubmission_file_/lab1.ipynb": b"a",
            "Twin A_202_assignsubmission_file/sub/mine.ipynb": b"b",
            unicodedata.normalize("NFD", "Élève Un_203_assignsubmission_file_lab1.ipynb"): b"c",
        }
    )
    expected = {"201/lab1/lab1.ipynb": b"a", "202/lab1/sub/mine.ipynb": b"b"}
    assert submitted(course) == expected | {"203/lab1/lab1.ipynb": b"c"}
    with gradebook(course) as book:
        assert book.find_student("203").last_name == "Élève Un"


def test_a_plain_folder(bring, course):
    files = ["s1/mine.ipynb", "s2/lab1/lab1.ipynb", "s2/lab2/lab2.ipynb", "s3_lab1.ipynb"]
    files += ["s[4]*.ipynb", "lab1.ipynb", "notes.txt", "x y.ipynb", "x+y.ipynb"]
    output = bring(dict.fromkeys(files, b"x"))
    assert set(submitted(course)) == {
        *("s1/lab1/mine.ipynb", "s2/lab1/lab1.ipynb"),
        *("s3/lab1/s3_lab1.ipynb", "s_4/lab1/s[4]*.ipynb"),
    }
    assert all(word in output for word in ("belongs to lab2", "notes.txt", "x y and x+y"))


@pytest.mark.parametrize("file", ["s1/lab1.ipynb", "s1/lab1/lab1.ipynb"])
def test_a_class_of_one(bring, course, file):
    bring({file: b"x"})
    assert set(submitted(course)) == {"s1/lab1/lab1.ipynb"}


def test_a_resubmission_replaces_and_nothing_is_lost(bring, course):
    first, second = {"a_1_10_lab1.ipynb": b"first"}, {"a_LATE_1_20_lab1-1.ipynb": b"second"}
    assert "1 new" in bring(first)
    assert "1 unchanged" in bring(first)
    assert "1 resubmitted" in bring(second)
    assert "1 unchanged" in bring(first)
    bring(first | second)
    assert submitted(course) == {"1/lab1/lab1-1.ipynb": b"second"}
    kept = (course / "records/attempts/lab1/1").rglob("*.ipynb")
    assert sorted(path.read_bytes() for path in kept) == [b"first", b"second"]


def test_names_that_are_utf8_without_saying_so(lmgrader, course, tmp_path):
    content = zipped({"XX_1_10_lab1.ipynb": "x"}).replace(b"XX_", "é_".encode())
    (tmp_path / "d.zip").write_bytes(content)
    lmgrader("import", "lab1", tmp_path / "d.zip")
    with gradebook(course) as book:
        assert book.find_student("1").last_name == "é"


GOOD = {"a_1_10_lab1.ipynb": "some work"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(GOOD | {"../escaped": ""}), "outside its folder"),
        (zipped(GOOD | {"x\\..\\..\\escaped": ""}), "outside its folder"),
        (zipped(GOOD | {"/escaped": ""}), "outside its folder"),
        (zipped(GOOD | {"b_2_11_big.ipynb": "0" * 2_000_000}), "more than 1 MB"),
        (zipped(GOOD)[:-30], "cut short"),
        (zipped(GOOD)[:50] + b"\xff" + zipped(GOOD)[51:], "damaged"),
        (zipped({}), "No submission"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_changes_nothing(lmgrader, course, tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(archive, "MAX_BYTES", 1_000_000)
    (tmp_path / "d.zip").write_bytes(content)
    before = set(tmp_path.rglob("*"))
    assert cause in lmgrader("import", "lab1", tmp_path / "d.zip", ok=False)
    assert set(tmp_path.rglob("*")) == before


def test_one_students_bad_zip_or_link_stops_nobody(lmgrader, course, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d" / "a_1_10_lab1.ipynb").write_text("x")
    (tmp_path / "d" / "b_2_11_w.zip").write_bytes(zipped({"../up": ""}))
    (tmp_path / "d" / "c_3_12_lab1.ipynb").symlink_to(course / "solutions/lab1/lab1.ipynb")
    output = lmgrader("import", "lab1", tmp_path / "d")
    assert set(submitted(course)) == {"1/lab1/lab1.ipynb", "2/lab1/w.zip"}
    assert "kept unopened" in output and "is a link" in output


def test_another_labs_download_is_refused(lmgrader, course, tmp_path):
    right = {"a_1_10_lab1.ipynb": solved("lab1"), "b_2_11_lab1.ipynb": solved("lab1")}
    lmgrader("import", "lab1", put(tmp_path, "right.zip", right))
    before = set((course / "submitted").rglob("*")), submitted(course)
    downloads = {
        "notebooks of lab2": {
            "a_1_20_lab1.ipynb": solved("lab2"),
            "b_2_21_work.zip": zipped({"x.ipynb": notebook("lab2")}),
            "c_3_22_lab2.ipynb": solved("lab1"),
        },
        "none of the 2": {"a_1_30_essay.pdf": b"%PDF", "c_3_31_essay.pdf": b"%PDF"},
    }
    for cause, files in downloads.items():
        assert cause in lmgrader("import", "lab1", put(tmp_path, "wrong.zip", files), ok=False)
    assert (set((course / "submitted").rglob("*")), submitted(course)) == before


@pytest.mark.parametrize("wrong", [solved("lab2"), b"%PDF", b'{"cells": ['], ids=range(3))
def test_one_wrong_file_displaces_no_work(lmgrader, course, tmp_path, wrong):
    first = {f"{name}_{id}_1{id}_lab1.ipynb": solved("lab1") for id, name in enumerate("abc", 1)}
    lmgrader("import", "lab1", put(tmp_path, "d.zip", first))
    before = submitted(course)
    del first["a_1_11_lab1.ipynb"]
    for _ in range(2):
        again = first | {"a_1_20_lab1-1.ipynb": wrong, "d_4_21_lab1.ipynb": wrong}
        assert "still counts: 1\n" in lmgrader("import", "lab1", put(tmp_path, "d.zip", again))
    assert submitted(course).items() > before.items() and "4/lab1/lab1.ipynb" in submitted(course)
    assert len(list((course / "records/attempts/lab1/1").rglob("*.ipynb"))) == 2


def test_names_too_long_for_the_disk(lmgrader, course, tmp_path):
    long = "实验报告" * 22
    files = {f"a_1_10_{long}{end}.ipynb": end for end in "xy"}
    files["b_2_12_w.zip"] = zipped({f"{long}/{long}.ipynb": "z", "d/" * 3000 + "deep.ipynb": ""})
    files |= {"c_3_13_lab1.ipynb": "c", "c_3_14_..": "dots"}
    output = lmgrader("import", "lab1", put(tmp_path, "d.zip", files))
    assert "too deep" in output and "no file can have that name" in output
    lmgrader("import", "lab1", put(tmp_path, "d.zip", {f"{long}.ipynb": "p", "q.ipynb": "q"}))
    assert sorted(submitted(course).values()) == [b"c", b"p", b"q", b"x", b"y", b"z"]
    assert all(name.endswith(".ipynb") for name in submitted(course))


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("team_2_123_9456_lab1.ipynb", "123/lab1/lab1.ipynb"),
        ("team_2_LATE_123_456_lab1.ipynb", "123/lab1/lab1.ipynb"),
        ("student_01_123_456_lab1.ipynb", "123/lab1/lab1.ipynb"),
        ("7_123_456_lab1.ipynb", "123/lab1/lab1.ipynb"),
        ("smith_123_9456_20270201_lab1.ipynb", "123/lab1/20270201_lab1.ipynb"),
        ("anon_12345_9456_lab1.ipynb", "12345/lab1/lab1.ipynb"),
    ],
)
def test_canvas_names_with_digits(lmgrader, course, tmp_path, name, place):
    lmgrader("import", "lab1", put(tmp_path, "d.zip", {name: "x", "b_5_9400_lab1.ipynb": "y"}))
    assert set(submitted(course)) == {place, "5/lab1/lab1.ipynb"}


def test_a_name_with_two_readings_waits_for_the_roster(lmgrader, course, tmp_path):
    files = {"team_2_123_156_lab1.ipynb": "x", "b_5_150_lab1.ipynb": "y"}
    assert "could be user 2 or 123" in lmgrader("import", "lab1", put(tmp_path, "d.zip", files))
    assert set(submitted(course)) == {"5/lab1/lab1.ipynb"}
    sheet = put(tmp_path, "s.csv", canvas_gradebook({5: "B", 123: "C"}))
    lmgrader("import", "lab1", tmp_path / "d.zip", "--sheet", sheet)
    assert set(submitted(course)) == {"5/lab1/lab1.ipynb", "123/lab1/lab1.ipynb"}


def test_anonymous_work_is_placed_once_canvas_shows_the_names(lmgrader, course, tmp_path):
    lmgrader("roster", put(tmp_path, "s.csv", canvas_gradebook({1: "A", 2: "B", 3: "C"})))
    hidden = {"anon_qX7z2_10_lab1.ipynb": "a", "LATE_anon_12345_11_lab1.ipynb": "b"}
    output = lmgrader("import", "lab1", put(tmp_path, "d.zip", hidden))
    assert "Not placed with anyone on the roster:\n  anon_12345\n  anon_qX7z2" in output
    shown = {"a_1_10_lab1.ipynb": "a", "b_LATE_2_11_lab1.ipynb": "b"}
    output = lmgrader("import", "lab1", put(tmp_path, "d.zip", shown))
    assert "2 unchanged" in output and "Not handed in:\n  3 (C)\nNext" in output


def test_a_canvas_group_under_another_member_is_still_one_submission(lmgrader, course, tmp_path):
    lmgrader("roster", put(tmp_path, "s.csv", canvas_gradebook({1: "A", 2: "B"})))
    lmgrader("import", "lab1", put(tmp_path, "d.zip", {"owls_1_10_lab1.ipynb": "a"}))
    output = lmgrader("import", "lab1", put(tmp_path, "d.zip", {"owls_2_10_lab1.ipynb": "a"}))
    assert "1 unchanged" in output and "2 of 2 students" in output


def test_a_moodle_groups_number_is_not_a_participants(lmgrader, course, tmp_path):
    sheet = worksheet({11: "Ann A", 12: "Bo B", 13: "Cy C"}, ["Group_A", "Group B", "Group_A"])
    files = {"Group A_12_assignsubmission_file/lab1.ipynb": "a"}
    files["Default group_assignsubmission_file_1_2_lab1.ipynb"] = "b"
    download, sheet = put(tmp_path, "d.zip", files), put(tmp_path, "s.csv", sheet)
    output = lmgrader("import", "lab1", download, "--sheet", sheet)
    assert set(submitted(course)) == {"Group_A-12/lab1/lab1.ipynb"}
    assert "Not handed in:\n  bo.b@example.edu (Bo B)\nCould not" in output
    assert "in no group" in output
