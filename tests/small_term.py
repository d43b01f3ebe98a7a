"""A course of one small lab, for tests that play many events. Only its autograder is a stand-in."""

import contextlib
import io
import os
import sys
import zipfile
from functools import cache
from typing import NamedTuple

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook
from nbgrader.apps import NbGraderAPI
from sqlalchemy import Engine, event

from grader.authoring.labs import read_notebook
from grader.commands import main
from grader.course import open_course
from grader.grading import batch
from grader.grading.submission import SubmissionReader
from grader.grading.synthetic import worked
from grader.sandbox.pool import MachineFailure
from support import ANSWERS, ROOT, as_bytes, cell, gradebook, graded, rows_of, wrong

LAB, EXERCISE, TEST = "lab4", "null_copies", "test_null_copies"
CELLS = (TEST, "first", "second")
KILLED = 9


class Attempt(NamedTuple):
    """A word for each answer. Attempts with the same word have the same answer."""

    code: str = "right"  # or "slip"
    first: str = "one"
    second: str = "one"
    late: bool = False

    def word(self, name):
        return self.code if name == TEST else getattr(self, name)


UNREADABLE = Attempt("cut", "cut", "cut")


def code(word):
    source = ANSWERS[EXERCISE] if word == "right" else wrong(EXERCISE, "truncated")
    return source.replace("\n", f"  # The code is {word}.\n", 1)


@cache
def result(word, tests):
    """The tests named "lenient" let the slip pass."""
    return graded(EXERCISE, code("right" if tests == "lenient" else word))


def question(name, number):
    tags = {"grade_id": name, "grade": True, "solution": True, "points": 2, "locked": False}
    answer = new_markdown_cell("A model answer.")
    answer.metadata.nbgrader = tags | {"schema_version": 3, "task": False}
    return [new_markdown_cell(f"### Question {number}\n\nWhy, part {number}?"), answer]


def make_course(folder):
    """Late work scores 0 in it."""
    whole = read_notebook(ROOT / "source" / LAB / f"{LAB}.ipynb")
    cells = [
        cell(whole, EXERCISE),
        cell(whole, TEST),
        *question("first", 1),
        *question("second", 2),
    ]
    cells[1].metadata.nbgrader.points = 2
    (folder / "source" / LAB).mkdir(parents=True)
    (folder / "exercises").symlink_to(ROOT / "exercises")
    source = new_notebook(cells=cells, metadata=whole.metadata)
    nbformat.write(source, folder / "source" / LAB / f"{LAB}.ipynb")
    config = (ROOT / "nbgrader_config.py").read_text().replace("# c.Late", "c.Late")
    (folder / "nbgrader_config.py").write_text(config)
    with contextlib.chdir(folder):
        assert main(["build"]) == 0
    return folder


def press(button, *arguments):
    """Calls what formgrader's server calls."""
    course = open_course()
    outcome = getattr(NbGraderAPI(course.directory, config=course.config), button)(*arguments)
    return outcome["success"], outcome.get("log", "")


class Term:
    def __init__(self, root, monkeypatch):
        self.root, self.tests, self.broken_for, self.uploads = root, "strict", None, 0
        self.release = read_notebook(root / "release" / LAB / f"{LAB}.ipynb")
        monkeypatch.chdir(root)
        monkeypatch.setattr(batch, "SandboxPool", lambda *_: contextlib.nullcontext())
        monkeypatch.setattr(batch, "Autograder", self._autograder)
        monkeypatch.setattr(batch, "tests_version", lambda _: self.tests)

    def _autograder(self, lab, *_):
        self.read = SubmissionReader(lab, {}).read
        return self

    def start(self, work):
        def results():
            if self.broken_for and self.broken_for in work.written["first"]:
                raise MachineFailure("The temporary folder is full.")
            word = "right" if "is right" in work.answers[EXERCISE] else "slip"
            return {EXERCISE: result(word, self.tests)}

        return results

    def lmgrader(self, *arguments, ok=True):
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            status = main(list(map(str, arguments)))
        assert ok is None or (status == 0) == ok, output.getvalue()
        return output.getvalue()

    def killed_at(self, write, *arguments):
        """Runs a command in a process that dies before that write. Says whether it got so far."""
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, KILLED)
            return status == KILLED
        countdown = iter(range(write))

        def before_a_write(*_):
            if next(countdown, None) is None:
                os._exit(KILLED)

        def audit(name, details):
            changes = name in ("os.rename", "os.remove") and os.path.lexists(details[0])
            if changes and str(details[0]).startswith(str(self.root)):
                before_a_write()

        def before_commit(connection):
            if connection.connection.dbapi_connection.in_transaction:
                before_a_write()

        try:
            sys.addaudithook(audit)
            event.listen(Engine, "commit", before_commit)
            self.lmgrader(*arguments, ok=None)
            os._exit(0)
        finally:
            os._exit(1)

    def content(self, attempt):
        written = {q: attempt.word(q) and f"The {q} is {attempt.word(q)}." for q in CELLS[1:]}
        whole = as_bytes(worked(self.release, {EXERCISE: code(attempt.code), **written}))
        return whole[:-50] if attempt.code == "cut" else whole

    def download(self, student, attempt):
        """As Canvas would give it."""
        self.uploads += 1
        path = self.root.parent / f"download-{self.uploads}.zip"
        name = f"name_{'LATE_' * attempt.late}{student}_{self.uploads}_{LAB}.ipynb"
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, self.content(attempt))
        return path

    def hand_in(self, student, attempt):
        self.lmgrader("import", LAB, self.download(student, attempt))
        return self.lmgrader("grade", LAB)

    def type_marks(self, student, **scores):
        """What formgrader's server does."""
        with gradebook(self.root) as book:
            for name, score in scores.items():
                grade = book.find_grade(name, LAB, LAB, student)
                grade.manual_score, grade.needs_manual_grade = score, False
            book.db.commit()

    def comment(self, student, **comments):
        with gradebook(self.root) as book:
            for name, comment in comments.items():
                book.find_comment(name, LAB, LAB, student).manual_comment = comment
            book.db.commit()

    def edit(self, change):
        path = self.root / "source" / LAB / f"{LAB}.ipynb"
        content = read_notebook(path)
        change(content)
        nbformat.write(content, path)

    def set_points(self, name, points):
        self.edit(lambda content: cell(content, name).metadata.nbgrader.update(points=points))

    def rows(self):
        table = self.root.parent / "marks.csv"
        self.lmgrader("export", LAB, "--output", table)
        return {row["student_id"]: row for row in rows_of(table)}

    def total(self, student):
        text = self.rows()[student]["total"]
        return pytest.approx(float(text)) if text else None
