"""A course folder of release 0.1.0, with no upgrade step, under the real grader."""

import zipfile
from functools import partial

import pytest

from grader.commands import main
from old_course import unpack_old_course
from support import rows_of

LAB = "lab4"


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack_old_course(tmp_path / "old"))
    return tmp_path / "old"


@pytest.fixture
def lmgrader(in_process, old):
    return partial(in_process, main)


def marks(path):
    columns = list(rows_of(path.with_name("marks-0.1.0.csv"))[0])[:-1]  # notes may be reworded
    return {row["student_id"]: {name: row[name] for name in columns} for row in rows_of(path)}


def test_it_has_the_same_marks_and_a_resubmission_keeps_those_that_still_hold(old, lmgrader):
    def export():
        lmgrader("export", LAB, "--output", "now.csv")
        return marks(old / "now.csv")

    then = marks(old / "marks-0.1.0.csv")
    assert export() == then
    assert lmgrader("attempts", LAB, "--student", "103").count("records/attempts/") == 2

    work = (old / "submitted" / "102" / LAB / f"{LAB}.ipynb").read_text()
    with zipfile.ZipFile("again.zip", "w") as download:
        download.writestr("override_102_9_lab4.ipynb", work.replace("to real_cost", "anew"))
    lmgrader("import", LAB, "again.zip")
    assert "to be marked again: real_cost (had 1.5)." in lmgrader(
        "grade", LAB, "--force", "--jobs", 1
    )
    waiting = {"real_cost": "", "total": "", "points_so_far": "19.25"}
    assert export() == then | {"102": then["102"] | waiting | {"status": "needs marking by hand"}}
    lmgrader("attempts", LAB, "--student", "102", "--choose", 1)
    assert export() == then
