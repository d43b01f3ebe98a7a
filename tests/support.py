"""What the tests share: the real commands, and notebooks as students hand them in."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path

import pytest
from nbgrader.api import Gradebook
from nbgrader.apps import nbgraderapp
from nbgrader.coursedir import CourseDirectory

from grader import commands
from grader.authoring.catalogue import load_catalogue
from grader.authoring.labs import grade_id, lab_ids, load_lab, notebook_bytes, read_notebook
from grader.authoring.self_checks import answer_key, recorded_check
from grader.course import open_course
from grader.grading.hidden import HiddenTest
from grader.grading.synthetic import worked
from grader.results.marks import LabMarks
from grader.store import verdict as verdicts
from grader.store.store import open_store

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
FORKED = {"lmgrader": commands.main, "nbgrader": nbgraderapp.main}
_COURSE = CourseDirectory(root=str(ROOT))
LABS = {lab: load_lab(_COURSE, lab) for lab in lab_ids(_COURSE)}
ANSWERS = {name: code for lab in LABS.values() for name, code in lab.answers.items()}


def run(program, *arguments, cwd, ok=True, **environment):
    """Runs a command. Returns its output, after checking that it did or did not fail.

    Ours and nbgrader run in a fork of this process, which has already imported all that they need.
    """
    if program not in FORKED:
        return run_installed(program, *arguments, cwd=cwd, ok=ok, **environment)
    with tempfile.TemporaryFile("w+") as output:
        if not (child := os.fork()):
            _become(program, arguments, cwd, environment, output)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        printed = output.read()
    assert ok is None or (status == 0) == ok, printed
    return printed


def _become(program, arguments, cwd, environment, output):
    status = 1
    try:
        os.chdir(cwd)
        os.environ.update(environment)
        sys.argv, sys.stdout, sys.stderr = [program, *map(str, arguments)], output, output
        status = FORKED[program]()
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        if isinstance(status, str):
            print(status)
        output.flush()
        os._exit(int(bool(status)))


def run_installed(program, *arguments, cwd, ok=True, **environment):
    """The same, in a new process, just as a user starts it."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert ok is None or (done.returncode == 0) == ok, done.stdout
    return done.stdout


@cache
def _released(lab):
    return read_notebook(ROOT / "release" / lab / f"{lab}.ipynb")


def notebook(lab, **answers):
    """The release, with these cells filled in."""
    return worked(_released(lab), answers)


def solved(lab, **changes):
    return notebook(lab, **LABS[lab].answers | changes)


def seeds(count, quick):
    """For a property test. `make test-fast` takes only the first few."""
    return [pytest.param(n, marks=[pytest.mark.slow] * (n >= quick)) for n in range(count)]


def catalogue(name):
    return load_catalogue(ROOT / "exercises" / name)


def edited(name, *edits):
    """The catalogue's first right answer, with these changes."""
    code = next(iter(catalogue(name).right.values()))
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    return code


def wrong(name, mistake):
    return catalogue(name).wrong[mistake].code


@cache
def hidden_test(name, seed=1):
    (lab,) = (lab for lab in LABS.values() if name in lab.answers)
    key = answer_key(lab, name)
    return HiddenTest(key, recorded_check(lab, key) or key.record(), seed)


def graded(name, code):
    """The hidden test's result for one tidy cell, without the sandbox."""
    return hidden_test(name).grade(hidden_test(name).key.runner(code))


def self_checked(name, code):
    return hidden_test(name).self_check.grade(hidden_test(name).key.runner(code))


def cell(content, name):
    return next(each for each in content.cells if grade_id(each) == name)


@contextmanager
def edit_source(course, lab):
    path = course / "source" / lab / f"{lab}.ipynb"
    content = read_notebook(path)
    yield content
    path.write_bytes(notebook_bytes(content))


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()


def submit(course, student, lab, content, name=None):
    path = course / "submitted" / student / lab / (name or f"{lab}.ipynb")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_bytes(content))
    return path


def gradebook(course):
    return Gradebook(f"sqlite:///{course}/gradebook.db", "null-experts")


@contextmanager
def lab_marks(course, lab):
    with chdir(course), open_store(open_course()) as store:
        yield LabMarks(store, load_lab(store.course.directory, lab))


def set_origin(course, student, lab, origin):
    """As if the attempt that counts had been imported from there."""
    with lab_marks(course, lab) as marks, marks.store.changing(lab), marks.store.transaction():
        marks.attempts[student].counting.origin = origin
        marks.attempts.save(student)


def mark_by_hand(course, student, lab, **scores):
    with gradebook(course) as book:
        for name, score in scores.items():
            book.find_grade(name, lab, lab, student).manual_score = score
        book.db.commit()


def verdict(course, student, lab):
    return verdicts.load(course / "autograded" / student / lab)


def points(course, student, lab):
    """Each exercise's automatic points, as the gradebook has them."""
    with gradebook(course) as book:
        grades = {
            name: book.find_grade(f"test_{name}", lab, lab, student) for name in LABS[lab].points
        }
        return {name: grade.auto_score for name, grade in grades.items()}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def exported(course, lab):
    run("nbgrader", "export", "--assignment", lab, cwd=course)
    return {row["student_id"]: row for row in rows_of(course / "grades.csv")}


def function_of(name):
    namespace = {}
    exec(
        "import math, torch, torch.nn as nn, torch.nn.functional as F\n" + ANSWERS[name], namespace
    )
    return namespace[name]
