"""A course folder of release 0.2.0. tests/old_course.py says what is in it."""

import shutil

import pytest

from old_course import unpack_old_course
from small_term import LAB, Term
from support import rows_of


@pytest.fixture
def old(tmp_path, monkeypatch):
    return Term(unpack_old_course(tmp_path / "old", "0.2.0"), monkeypatch)


def require_the_same_marks(term):
    then = {row["student_id"]: row for row in rows_of(term.root / "marks-0.2.0.csv")}
    now = term.rows()
    assert {id: {column: row[column] for column in then[id]} for id, row in now.items()} == then


def without_hidden_files(term, tmp_path, monkeypatch, ignored=".*"):
    copy = shutil.copytree(term.root, tmp_path / "copy", ignore=shutil.ignore_patterns(ignored))
    return Term(copy, monkeypatch)


def test_nothing_moves_and_all_of_it_is_still_of_use(old, tmp_path, monkeypatch):
    seed, pages = (old.root / ".hidden-seed").read_text(), set(old.root.glob("feedback/*/*/*"))
    require_the_same_marks(old)
    assert set(old.root.glob("feedback/*/*/*")) == pages
    assert not list(old.root.glob("submitted/**/.*"))

    term = without_hidden_files(old, tmp_path, monkeypatch)
    require_the_same_marks(term)
    assert (term.root / "records" / "secret-seed.txt").read_text() == seed
    assert (term.root / "shipped.json").exists()
    assert term.rows()["11"]["comments"] == "first: Say how, too."
    listed = " ".join(term.lmgrader("attempts", LAB).split())
    assert "1 counts 3.93 of 6" in listed and "2 5 of 6" in listed
    assert "0 graded" in term.lmgrader("grade", LAB)

    term.lmgrader("mark", LAB, "--merge", "marks-to-merge.json")
    term.lmgrader("attempts", LAB, "--student", 13, "--choose", 2)
    assert (term.total("12"), term.total("13")) == (5.5, 5)
    term.lmgrader("feedback", LAB)
    assert "Says why" in (term.root / "feedback" / "11" / LAB / f"{LAB}.html").read_text()


def test_a_kill_at_every_write(old):
    saved = shutil.copytree(old.root, old.root.with_name("saved"))
    for write in range(0, 100, 3):
        if not old.killed_at(write, "set", LAB):
            break
        require_the_same_marks(old)
        for path in old.root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, old.root, dirs_exist_ok=True)
    assert 12 < write < 99


def test_a_copy_without_its_hidden_files_is_refused_until_they_are_back(old, tmp_path, monkeypatch):
    term = without_hidden_files(old, tmp_path, monkeypatch)
    for command in (["grade", LAB], ["export"], ["build"], ["set", LAB], ["gradescope", LAB]):
        assert "without its hidden files: .hidden-seed" in term.lmgrader(*command, ok=False)
    shutil.copytree(old.root, term.root, dirs_exist_ok=True)
    require_the_same_marks(term)


def test_a_gradebook_without_its_records_is_refused(old, tmp_path, monkeypatch):
    old.rows()
    term = without_hidden_files(old, tmp_path, monkeypatch, ignored="records")
    assert "records/secret-seed.txt is missing" in term.lmgrader("grade", LAB, ok=False)
