"""Names, groups, extensions and replacements change during a term. No mark may be misstated."""

import openpyxl
import pytest

from lms_files import address, canvas_gradebook, put, table, worksheet, zipped
from moodle_site import Moodle
from small_term import LAB, Attempt, result
from support import rows_of

RIGHT, SLIP = Attempt("right", "", ""), Attempt("slip", "", "")  # with nothing left to mark
SLIPPED = round(2 * result("slip", "strict").share, 2)
ANN, BO = address("Ann Able"), address("Bo Baker")


@pytest.fixture(params=[True, False], ids=["dated", "undated"])
def moodle(term, request):
    term.lmgrader("set", "--penalty", 10)  # 0.6 points a day
    site = Moodle(term, has_dates=request.param)
    site.enrol(11, "Ann Able")
    site.enrol(12, "Bo Baker")
    return site


def totals(term):
    term.lmgrader("grade", LAB)
    return {id: float(row["total"]) if row["total"] else None for id, row in term.rows().items()}


@pytest.mark.parametrize("command", ["feedback", "export"])
def test_an_extension_comes_in_with_the_sheet_that_takes_the_marks(term, moodle, command):
    moodle.upload(11, RIGHT, days_late=3)
    download, sheet = moodle.download(), moodle.worksheet()
    term.lmgrader("import", LAB, download, "--sheet", sheet)
    assert totals(term)[ANN] == 0.2
    moodle.people[11].extension = 3
    assert f"{ANN} (Ann Able): 0.2 -> 2" in moodle.return_marks(command)
    assert moodle.grades() == {11: 2}
    assert "1 unchanged" in term.lmgrader("import", LAB, download, "--sheet", sheet)
    assert totals(term)[ANN] == 2


def test_an_old_sheet_does_not_make_a_late_attempt_punctual(term, moodle):
    moodle.upload(11, SLIP)
    term.lmgrader("import", LAB, moodle.download(), "--sheet", old := moodle.worksheet())
    moodle.upload(11, RIGHT, days_late=1)
    moodle.import_all()
    term.lmgrader("roster", old)
    assert totals(term)[ANN] == 1.4


@pytest.mark.parametrize("with_sheet", [True, False])
def test_a_new_name_and_address_are_the_same_student(term, moodle, with_sheet):
    moodle.upload(11, RIGHT)
    moodle.upload(12, SLIP)
    moodle.import_all() if with_sheet else term.lmgrader("import", LAB, moodle.download())
    term.lmgrader("grade", LAB)
    for name in ("Ann Carter", "Zoe Young"):
        moodle.people[11].name, moodle.people[11].email = name, address(name)
        moodle.people[11].grade = ""
        output = moodle.return_marks()
        assert moodle.grades() == {11: 2, 12: SLIPPED}
    assert "the name Ann Carter is now Zoe Young" in output
    assert "2 unchanged" in moodle.import_all()
    assert sorted(totals(term).values()) == [SLIPPED, 2]


def test_another_labs_worksheet_may_bring_the_new_address_first(term, moodle, tmp_path):
    moodle.upload(11, RIGHT)
    moodle.import_all()
    later = worksheet({21: "Ann Able", 22: "Bo Carter"})
    later[1][2] = moodle.people[11].email = "new@example.edu"
    assert "3 students, 1 new" in term.lmgrader("roster", put(tmp_path, "later.csv", later))
    moodle.people[12].name, moodle.people[12].email = "Bo Carter", address("Bo Carter")
    assert f"is the same student as {BO}" in term.lmgrader("roster", moodle.worksheet())
    assert totals(term) == {ANN: 2, BO: None}


def test_a_namesake_in_another_part_of_the_class_is_another_student(term, moodle, tmp_path):
    moodle.upload(11, RIGHT)
    moodle.import_all()
    part = worksheet({12: "Bo Baker", 13: "Ann Able"})
    part[2][2] = "other.ann@example.edu"
    term.lmgrader("roster", put(tmp_path, "part.csv", part))
    assert totals(term) == {ANN: 2, BO: None, "other.ann@example.edu": None}


def test_a_move_to_another_group_leaves_the_mark_for_the_work_that_was_done(term, moodle):
    moodle.enrol(13, "Cy Clark")
    for number, group in {11: "Owls", 12: "Owls", 13: "Larks"}.items():
        moodle.people[number].group = group
    moodle.upload("Owls", RIGHT, days_late=1)
    moodle.upload("Larks", SLIP)
    moodle.import_all()
    term.lmgrader("grade", LAB)
    moodle.people[11].group = "Larks"
    assert "now in Larks, but the work of Owls still counts" in moodle.return_marks()
    assert moodle.grades() == {11: 1.4, 12: 1.4, 13: SLIPPED}
    assert "now in" not in moodle.import_all()
    term.lmgrader("set", LAB, "--partners", "Cy Clark", ANN)
    assert totals(term)[ANN] == SLIPPED


def test_new_canvas_groups_leave_a_lab_that_was_handed_in(term, tmp_path):
    def groups(*names):
        rows = [[f"S {id}", id, name] for id, name in zip((11, 12, 13), names, strict=True)]
        return put(tmp_path, "g.csv", [["name", "canvas_user_id", "group_name"], *rows])

    term.lmgrader("set", "--groups", groups("A", "A", "B"))
    term.hand_in("11", RIGHT)
    term.hand_in("13", SLIP)
    assert "keeps its teams" in term.lmgrader("set", "--groups", groups("A", "B", "B"))
    assert totals(term) == {"11": 2, "12": 2, "13": SLIPPED}


def test_a_then_b_then_a_from_moodle(term, moodle):
    downloads = []
    for attempt, total in ((RIGHT, 2), (SLIP, SLIPPED), (RIGHT, 2)):
        moodle.upload(11, attempt)
        downloads.append((moodle.download(), "--sheet", moodle.worksheet()))
        for download in [*reversed(downloads), *downloads]:
            term.lmgrader("import", LAB, *download)
            assert totals(term)[ANN] == total
    assert term.lmgrader("attempts", LAB).count("records/") == 3


def one_file(term, name, attempt):
    path = term.root.parent / attempt.code / f"{name}.ipynb"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(term.content(attempt))
    return term.lmgrader("import", LAB, path)


def test_a_then_b_then_a_by_hand(term):
    for attempt, total in ((RIGHT, 2), (SLIP, SLIPPED), (RIGHT, 2)):
        assert "0 unchanged" in one_file(term, "11", attempt)
        assert totals(term) == {"11": total}
    assert "1 unchanged" in one_file(term, "11", RIGHT)


def test_the_same_file_again_late_is_a_second_attempt(term, moodle):
    moodle.upload(11, RIGHT)
    moodle.import_all()
    moodle.upload(11, RIGHT, days_late=2)
    moodle.import_all()
    term.hand_in("31", RIGHT)
    term.hand_in("31", RIGHT._replace(late=True))
    term.lmgrader("set", LAB, "--student", 31, "--late", "26h")
    for student in (ANN, "31"):
        assert totals(term)[student] == 0.8
        term.lmgrader("attempts", LAB, "--student", student, "--choose", 1)
        assert totals(term)[student] == 2


@pytest.mark.parametrize("name", ["u11", "U11", "11"])
def test_a_replacement_named_by_login_counts(term, tmp_path, name):
    term.lmgrader("roster", put(tmp_path, "s.csv", canvas_gradebook({11: "A"}, LAB)))
    term.lmgrader("import", LAB, download := term.download("11", SLIP))
    assert "1 resubmitted" in one_file(term, name, RIGHT)
    term.lmgrader("import", LAB, download)
    assert totals(term) == {"11": 2}
    assert "1 files" in term.lmgrader("feedback", LAB)


def test_a_replacement_named_by_address_outlasts_a_fresh_download(term, moodle):
    moodle.upload(11, SLIP)
    term.lmgrader("import", LAB, moodle.download())
    term.lmgrader("roster", moodle.worksheet())
    one_file(term, ANN, RIGHT)
    moodle.import_all()
    term.lmgrader("set", LAB, "--student", ANN, "--late", 0)
    assert totals(term) == {ANN: 2, BO: None}


def test_an_edit_in_submitted_is_a_new_attempt_that_is_as_late_as_the_old(term, moodle):
    moodle.upload(11, SLIP, days_late=1)
    moodle.import_all()
    (term.root / "submitted" / ANN / LAB / f"{LAB}.ipynb").write_bytes(term.content(RIGHT))
    moodle.import_all()
    assert totals(term)[ANN] == 1.4
    moodle.people[11].extension = 1
    moodle.return_marks()
    term.lmgrader("attempts", LAB, "--student", ANN, "--choose", 1)
    assert (moodle.grades(), totals(term)[ANN]) == ({11: 2}, SLIPPED)


@pytest.mark.parametrize("place", ["work.zip", "Downloads/week 1/work.zip"])
def test_a_download_zipped_again_with_its_sheet_saved_by_excel(term, moodle, tmp_path, place):
    moodle.upload(11, RIGHT, days_late=1)
    moodle.upload(12, SLIP)
    book = openpyxl.Workbook()
    for row in table(moodle.worksheet()):
        book.active.append([6 if cell == "6.00" else cell or None for cell in row])
    book.save(sheet := tmp_path / "grades.xlsx")
    once = zipped({place: moodle.download().read_bytes(), "grades.csv": ""})
    term.lmgrader("import", LAB, put(tmp_path, "d.zip", {"twice.zip": once}), "--sheet", sheet)
    assert totals(term) == {ANN: 1.4, BO: SLIPPED}
    term.lmgrader("export", LAB, "--sheet", sheet)
    moodle.take(term.root / f"{LAB}-upload.csv")
    assert moodle.grades() == {11: 1.4, 12: SLIPPED}
    assert "not an Excel workbook" in term.lmgrader("roster", tmp_path / "d.zip", ok=False)


def test_moodle_gets_a_zero_and_keeps_a_persons_comment(term, moodle):
    moodle.upload(11, RIGHT, days_late=9)
    moodle.upload(12, Attempt())
    moodle.import_all()
    term.lmgrader("grade", LAB)
    term.type_marks(BO, first=1, second=2)
    term.comment(BO, first="Say <why>,\nand how.")
    moodle.return_marks()
    assert moodle.grades() == {11: 0, 12: 5}
    assert "On Question 1: Say &lt;why&gt;, and how." in moodle.people[12].comment

    moodle.people[11].comment = written = "<p>See me.</p><p>Soon.</p>"
    for command in ("export", "feedback"):
        assert "Left out 'Feedback comments'" in moodle.return_marks(command)
        assert moodle.people[11].comment == written


def test_a_graded_row_in_another_language_gets_a_date_that_moodle_can_read(term, tmp_path):
    term.lmgrader(
        "import",
        LAB,
        put(tmp_path, "d.zip", {"A_1_assignsubmission_file/x.ipynb": term.content(RIGHT)}),
    )
    term.lmgrader("grade", LAB)
    then = "Montag, 1. März 2027, 23:59"
    rows = [["ID", "Name", "Bewertung", "Bestwertung", "Abgabe", "Zuletzt geändert", "Kommentar"]]
    rows += [["Teilnehmer/in1", "A", "1,00", "6,00", then, then, ""]]
    term.lmgrader("export", LAB, "--sheet", put(tmp_path, "s.csv", rows), "--column", "Bewertung")
    (row,) = rows_of(term.root / f"{LAB}-upload.csv")
    assert (row["Bewertung"], row["Abgabe"]) == ("2", then)
    assert row["Zuletzt geändert"].endswith(" UTC")


def test_the_penalty_and_the_grace_are_set_apart(term):
    term.lmgrader("set", "--penalty", 10, "--grace", "15m")
    assert "5% of the points a day, after 15 mins" in term.lmgrader("set", LAB, "--penalty", 5)
    assert "5% of the points a day, after 1 hour" in term.lmgrader("set", LAB, "--grace", "1h")


def test_what_a_killed_import_unpacked_goes_with_the_next_command(term):
    assert term.killed_at(2, "import", LAB, term.download("11", RIGHT))
    assert list(term.root.glob("records/incoming*/*/*"))
    term.lmgrader("set", LAB)
    assert not list(term.root.glob("records/incoming*"))


@pytest.mark.parametrize(
    "change",
    [
        lambda term: term.lmgrader("set", LAB, "--student", 11, "--excuse"),
        lambda term: term.lmgrader("set", LAB, "--student", 11, "--late", "1d"),
        lambda term: term.lmgrader("set", LAB, "--partners", 12, 11),
        lambda term: term.lmgrader("import", LAB, term.download("11", SLIP)),
        lambda term: (term.comment("11", first="New."), term.rows()),
    ],
    ids=["excused", "late", "partners", "resubmitted", "commented"],
)
def test_an_outdated_page_leaves_feedback(term, change):
    for student in ("11", "12"):
        term.hand_in(student, RIGHT)
    term.lmgrader("feedback", LAB)
    change(term)
    assert [page.parts[-3] for page in term.root.glob("feedback/*/*/*")] == ["12"]


def test_other_points_outdate_the_feedback(term):
    term.hand_in("11", RIGHT)
    term.lmgrader("feedback", LAB)
    term.set_points("first", 3)
    term.lmgrader("build")
    assert not list(term.root.glob("feedback/*/*/*"))
