"""What happens to marks when work, tests or the machine change."""

import errno
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from grader.authoring.labs import load_lab
from grader.bridge.gradebook import open_gradebook
from grader.course import open_course
from grader.grading import entering, hidden, tests_version
from grader.store.ledger import AnswerChanged
from small_term import LAB, TEST, UNREADABLE, Attempt, result
from support import gradebook, lab_marks, run, submit

SLIP = round(2 * result("slip", "strict").share, 2)


def mark(student="11"):
    with lab_marks(".", LAB) as marks:
        return marks.of(student)


def choose(term, number):
    return term.lmgrader("attempts", LAB, "--student", "11", "--choose", number)


def test_only_the_answer_that_changed_waits_again_and_shows_its_old_mark(marked):
    with gradebook(marked.root) as book:
        book.find_comment("second", LAB, LAB, "11").manual_comment = "Thin."
        book.db.commit()
    assert "to be marked again: second (had 1)." in marked.hand_in("11", Attempt(second="two"))
    row = marked.rows()["11"]
    assert (row["first"], row["second"], row["total"]) == ("1.5", "", "")
    assert "second (had 1)" in row["note"]
    cell = mark().cells["second"]
    assert (cell.comment, cell.earlier.comment, cell.earlier.text) == (
        "",
        "Thin.",
        "The second is one.",
    )

    marked.type_marks("11", second=2)
    assert (marked.total("11"), marked.rows()["11"]["note"]) == (5.5, "")
    choose(marked, 1)
    assert (marked.total("11"), mark().cells["second"].comment) == (SLIP + 2.5, "Thin.")
    choose(marked, 2)
    assert marked.total("11") == 5.5


def test_an_answer_that_was_emptied_is_no_silent_zero(marked):
    marked.hand_in("11", Attempt("slip", second=""))
    assert marked.rows()["11"]["status"] == "needs marking by hand"


def test_an_override_is_for_the_code_that_the_marker_saw(marked):
    marked.type_marks("11", **{TEST: 0.25})
    marked.hand_in("11", Attempt("slip", first="two"))
    cell = mark().cells[TEST]
    assert (cell.score, cell.automatic, cell.changed_by_marker) == (0.25, SLIP, True)
    marked.hand_in("11", Attempt("right"))
    marked.lmgrader("grade", LAB, "--force")
    assert marked.total("11") is None
    assert "null_copies (had 0.25)" in marked.rows()["11"]["note"]
    marked.type_marks("11", **{TEST: 2})
    assert (marked.total("11"), mark().cells[TEST].changed_by_marker) == (4.5, False)


def test_a_mark_for_an_answer_that_has_changed_is_refused(marked):
    seen = mark().cells["second"].answer
    marked.hand_in("11", Attempt(second="two"))
    with lab_marks(marked.root, LAB) as marks, pytest.raises(AnswerChanged):
        marks.ledger.give_mark("11", "second", seen, 2)


def test_an_unreadable_file_can_be_marked_by_hand(term):
    term.hand_in("11", UNREADABLE)
    term.type_marks("11", first=1, second=1)
    assert (mark().status, mark().by_hand) == ("could not be graded", False)
    term.type_marks("11", **{TEST: 2})
    assert (mark().total, mark().by_hand, mark().notes) == (4, True, [])


def test_a_late_attempt_that_scores_less_is_pointed_out_and_a_choice_stands(marked):
    told = f"Attempt 2, which is late, counts and scores less (0) than attempt 1 ({SLIP + 2.5:g})."
    assert told in marked.hand_in("11", Attempt("right", late=True))
    assert told in marked.rows()["11"]["note"]
    assert "2 counts late 0 of 6" in " ".join(marked.lmgrader("attempts", LAB).split())
    choose(marked, 1)
    marked.lmgrader("import", LAB, marked.root.parent / "download-2.zip")
    assert (marked.total("11"), marked.rows()["11"]["note"]) == (SLIP + 2.5, "")
    assert "arrived after you chose attempt 1" in marked.hand_in("11", Attempt(first="two"))
    assert marked.total("11") == SLIP + 2.5
    assert "There are: 1, 2, 3" in marked.lmgrader(
        "attempts", LAB, "--student", "11", "--choose", 4, ok=False
    )


def test_the_same_file_uploaded_late_leaves_the_punctual_one_to_choose(term):
    term.lmgrader("import", LAB, term.download("11", Attempt()))
    assert "than attempt 1 (about 6)" in term.hand_in("11", Attempt(late=True))


def test_new_tests_move_no_mark_until_a_regrade_is_applied(marked):
    marked.hand_in("12", Attempt("right"))
    marked.tests, move = "lenient", f"null_copies from {SLIP:g} to 2"
    assert "2 submissions were graded under other tests" in marked.lmgrader("grade", LAB)
    before = (marked.root / "gradebook.db").read_bytes()
    listed = marked.lmgrader("regrade", LAB)
    assert f"11: would move: {move}" in listed and "12:" not in listed
    assert (marked.root / "gradebook.db").read_bytes() == before
    assert move in marked.lmgrader("grade", LAB, "--force")
    assert marked.total("11") == SLIP + 2.5
    assert move in marked.lmgrader("regrade", LAB, "--apply")
    assert marked.total("11") == 4.5
    assert "other tests" not in marked.lmgrader("grade", LAB)


def test_a_failure_of_the_machine_is_no_mark_and_stops_nobody_else(marked):
    marked.lmgrader("import", LAB, marked.download("12", Attempt(first="two")))
    marked.lmgrader("import", LAB, marked.download("13", Attempt(first="")))
    marked.broken_for = "first"
    assert "temporary folder is full" in marked.lmgrader("grade", LAB, "--force", ok=False)
    rows = marked.rows()
    assert marked.total("11") == SLIP + 2.5
    assert (rows["12"]["status"], rows["12"]["points_so_far"]) == ("not graded yet", "")
    assert "temporary folder is full" in rows["12"]["note"]
    assert rows["13"]["points_so_far"] == "2.0"
    marked.broken_for = None
    marked.lmgrader("grade", LAB)
    assert (marked.rows()["12"]["points_so_far"], marked.rows()["12"]["note"]) == ("2.0", "")


def test_a_full_disk_loses_no_mark(marked, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    marked.lmgrader("import", LAB, marked.download("12", Attempt()))
    monkeypatch.setattr(entering, "atomic_writer", full)
    assert "No space left" in marked.lmgrader("grade", LAB, "--force", ok=False)
    assert marked.total("11") == SLIP + 2.5
    assert "No space left" in marked.rows()["12"]["note"]


@pytest.fixture
def impatient():
    def do_not_wait(connection, _):
        connection.execute("PRAGMA busy_timeout = 0")

    event.listen(Engine, "connect", do_not_wait)
    yield
    event.remove(Engine, "connect", do_not_wait)


@pytest.mark.parametrize("lock", ["IMMEDIATE", "EXCLUSIVE"])
def test_a_locked_gradebook_gets_one_line_and_loses_nothing(marked, impatient, lock):
    marked.lmgrader("import", LAB, marked.download("11", Attempt(second="two")))
    with closing(sqlite3.connect("gradebook.db")) as other:
        other.execute(f"BEGIN {lock}")
        for command in (["grade", LAB], ["build"], ["regrade", LAB, "--apply"]):
            assert "locked by another program" in marked.lmgrader(*command, ok=False)
    assert "second (had 1)" in marked.lmgrader("grade", LAB)


@pytest.mark.parametrize("command", [["export"], ["generate_feedback", LAB]])
def test_nbgraders_commands_say_so_in_one_line_too(marked, command):
    with closing(sqlite3.connect("gradebook.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        output = run("nbgrader", *command, cwd=marked.root, ok=False)
    assert output.count("locked by another program") == 1 and "Traceback" not in output


def test_a_newer_releases_verdict_is_refused_and_left_alone(marked):
    path = marked.root / "autograded" / "11" / LAB / "verdict.json"
    path.write_text(newer := json.dumps({"format_version": 99, "all": "different"}))
    for command in (["grade"], ["grade", "--force"], ["regrade", "--apply"], ["export"]):
        assert "newer release" in marked.lmgrader(*command, LAB, ok=False)
    assert path.read_text() == newer


def test_a_gradebook_from_a_backup_gives_no_mark_for_other_work(marked):
    shutil.copy("gradebook.db", "backup.db")
    marked.hand_in("11", Attempt(second="two"))
    shutil.copy("backup.db", "gradebook.db")
    assert marked.rows()["11"]["status"] == "not graded yet"
    assert "second (had 1)" in marked.lmgrader("grade", LAB)


def test_a_file_replaced_by_hand_is_a_resubmission(marked):
    submit(marked.root, "11", LAB, marked.content(Attempt(first="two")))
    assert marked.total("11") is None
    assert "first (had 1.5)" in marked.lmgrader("grade", LAB)


@pytest.mark.parametrize(
    "due", ["2027-02-01 15:59 PST", "2027-02-02T00:59 +0100", "2027-02-01 23:59:00 UTC"]
)
def test_a_due_date_given_to_nbgrader_keeps_its_zone(term, due):
    with open_gradebook(open_course().directory) as book:
        assert (
            str(book.update_or_create_assignment(LAB, duedate=due).duedate) == "2027-02-01 23:59:00"
        )
        with pytest.raises(ValueError, match="IST"):
            book.update_or_create_assignment(LAB, duedate="2027-02-01 23:59 IST")


def test_an_override_that_the_tests_now_beat_is_listed_and_stays(marked):
    marked.type_marks("11", **{TEST: 1.75})
    marked.tests = "lenient"
    told = "The 1.75 that a person gave null_copies stays, though the tests now give 2."
    for options in ([], ["--apply"]):
        assert told in marked.lmgrader("regrade", LAB, *options)
    assert marked.total("11") == 4.25 and told not in marked.lmgrader("regrade", LAB)


def test_a_comment_in_the_graders_code_is_no_new_version_of_the_tests(term, tmp_path, monkeypatch):
    lab, copy = load_lab(open_course().directory, LAB), tmp_path / "hidden.py"
    code, before = Path(hidden.__file__).read_text(), tests_version.tests_version(lab)
    monkeypatch.setattr(hidden, "__file__", str(copy))
    copy.write_text(f"# A comment.\n{code}")
    assert tests_version.tests_version(lab) == before
    copy.write_text(f"{code}HIDDEN_ROUNDS = 3\n")
    assert tests_version.tests_version(lab) != before
