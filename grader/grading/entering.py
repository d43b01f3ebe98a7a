"""Entering one graded attempt: in the gradebook, and in autograded/."""

import json
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from nbformat import NotebookNode

from course_lib import versioned
from course_lib.checks.judging.results import Result
from course_lib.errors import CourseError
from course_lib.files import atomic_writer
from grader.authoring.labs import TEST_PREFIX, Lab
from grader.authoring.rubrics import load_questions
from grader.bridge.gradebook import find_or_add_submission
from grader.course import folder_of
from grader.grading.deadline import Deadline
from grader.grading.elsewhere import answer_digest, may_be_answered
from grader.grading.marked_notebook import marked_notebook, ungradable_notebook
from grader.grading.submission import Work
from grader.store.folders import EXCHANGE_FILES, files_in, timestamp_of
from grader.store.graded_version import Answer, GradedVersion, code_answer, points_for
from grader.store.history import Attempt
from grader.store.rubric_marks import RubricMarks
from grader.store.store import Store
from grader.store.verdict import FILE_NAME, FORMAT_VERSION, ExerciseVerdict, Verdict


@dataclass(frozen=True)
class GradedAttempt:
    lab: Lab
    attempt: Attempt
    tests: str
    work: Work | None
    results: Mapping[str, Result]
    cause: str  # why there is no work

    @cached_property
    def graded_version(self) -> GradedVersion:
        if not (work := self.work):  # a person's marks are then for the files as a whole
            answers = dict.fromkeys(self.lab.max_scores, Answer(self.attempt.files, None))
            return GradedVersion(self.attempt.number, self.attempt.files, self.tests, answers)
        answers = {
            TEST_PREFIX + name: code_answer(work.answers[name], result.share)
            for name, result in self.results.items()
        }
        for question in self.lab.questions:
            share = None if may_be_answered(work, question) else 0.0
            answers[question] = Answer(answer_digest(work, question), share, work.written[question])
        return GradedVersion(self.attempt.number, self.attempt.files, self.tests, answers)

    @property
    def blank(self) -> set[str]:
        unwritten = {TEST_PREFIX + name for name, r in self.results.items() if not r.written}
        answers = self.graded_version.answers
        return unwritten | {q for q in self.lab.questions if answers[q].share == 0}

    def verdict(self) -> Verdict:
        if not self.work:
            return Verdict("ungradable", self.cause, "", self.attempt.files, self.tests)
        exercises = {
            name: ExerciseVerdict(
                result.share,
                points_for(result.share, self.lab.points[name]),
                result.written,
                list(result.mistakes),
                result.cause,
                dict(result.mistake_titles),
            )
            for name, result in self.results.items()
        }
        file, flags = self.work.file, list(self.work.flags)
        return Verdict("graded", "", file, self.attempt.files, self.tests, exercises, flags)

    def notebook(self, release: NotebookNode) -> NotebookNode:
        if self.work:
            return marked_notebook(release, self.lab, self.work, self.results)
        return ungradable_notebook(release, self.cause)


def enter(
    store: Store,
    deadline: Deadline,
    student: str,
    graded_attempt: GradedAttempt,
    release: NotebookNode,
) -> Verdict:
    """Stores the marks and files. A kill leaves the old state, the new, or "not graded yet".

    Formgrader never shows one attempt while the gradebook takes marks for another: the old
    notebook goes before the commit, and the new one comes after it.
    """
    lab, directory = graded_attempt.lab.id, store.course.directory
    submitted = store.attempts(lab).folder(student, graded_attempt.attempt)
    out, feedback = (
        folder_of(directory, step, lab, student) for step in ("autograded", "feedback")
    )
    verdict = graded_attempt.verdict()
    try:
        timestamp_of(submitted)
    except CourseError as error:
        verdict.flags.append(str(error))
    files = {FILE_NAME: versioned.dumps(verdict, FORMAT_VERSION).encode()}  # first in, so last out
    files[f"{lab}.ipynb"] = json.dumps(graded_attempt.notebook(release), indent=1).encode()
    # The exchange matches feedback to work by these.
    files |= {p.name: p.read_bytes() for p in files_in(submitted) if p.name in EXCHANGE_FILES}

    with ExitStack() as replacements:
        for name, content in files.items():  # a full disk shows here, before anything is lost
            file = replacements.enter_context(atomic_writer(out / name))
            file.write(content)
            file.flush()
        with store.transaction():  # and a locked gradebook here
            for name in (FILE_NAME, f"{lab}.ipynb", *EXCHANGE_FILES):
                (out / name).unlink(missing_ok=True)
            shutil.rmtree(feedback, ignore_errors=True)
            _record(store, deadline, student, graded_attempt)
    return verdict


def _record(store: Store, deadline: Deadline, student: str, graded_attempt: GradedAttempt) -> None:
    lab, ledger = graded_attempt.lab, store.ledger(graded_attempt.lab.id)
    submission = find_or_add_submission(store.gradebook, lab.id, student)
    before = ledger.graded_version(submission)
    ledger.record(submission, graded_attempt.graded_version, graded_attempt.blank)
    if before and before.earlier:  # a mark may have come back, from before its rubric changed
        RubricMarks(ledger).follow(load_questions(store.course.directory, lab), only=student)
    deadline.settle(submission)
