"""Entering one examined attempt: in the gradebook, and in autograded/."""

import json
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime

from nbformat import NotebookNode

from course_lib.checks.judging.results import Result
from course_lib.errors import CourseError
from course_lib.files import atomic_writer
from grader.authoring.labs import TEST_PREFIX, Lab
from grader.authoring.rubrics import load_questions
from grader.bridge.basis import Answer, Basis, code_answer, points_for
from grader.bridge.gradebook import find_or_add_submission, find_submission, transaction
from grader.bridge.judgements import Judgements
from grader.bridge.ledger import Ledger
from grader.course import folder_of
from grader.grading.deadline import Deadline
from grader.grading.graded import note_failure
from grader.grading.marked_notebook import marked_notebook, ungradable_notebook
from grader.grading.submission import EXCHANGE_FILES, Work, answer_digest, files_in
from grader.grading.times import timestamp_of
from grader.grading.verdict import FILE_NAME, ExerciseVerdict, Verdict


@dataclass(frozen=True)
class Examined:
    lab: Lab
    attempt: str  # the digest of its files
    tests: str
    work: Work | None
    results: Mapping[str, Result]
    cause: str  # why there is no work

    @property
    def basis(self) -> Basis:
        if not (work := self.work):  # a person's marks are then for the files as a whole
            answers = dict.fromkeys(self.lab.max_scores, Answer(self.attempt, None))
            return Basis(self.attempt, self.tests, answers)
        answers = {
            TEST_PREFIX + name: code_answer(work.answers[name], result.share)
            for name, result in self.results.items()
        }
        for question in self.lab.questions:
            text = work.written.get(question, "")
            # An empty answer is a zero, unless the answer may be among the student's other text.
            share = None if text or work.stray_prose else 0.0
            answers[question] = Answer(answer_digest(work.prose, question), share, text)
        return Basis(self.attempt, self.tests, answers)

    @property
    def blank(self) -> set[str]:
        unwritten = {TEST_PREFIX + name for name, r in self.results.items() if not r.written}
        answers = self.basis.answers
        return unwritten | {q for q in self.lab.questions if answers[q].share == 0}

    def verdict(self) -> Verdict:
        if not self.work:
            return Verdict("ungradable", self.cause, "", self.attempt, self.tests)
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
        return Verdict("graded", "", file, self.attempt, self.tests, exercises, flags)

    def notebook(self, release: NotebookNode) -> NotebookNode:
        if self.work:
            return marked_notebook(release, self.lab, self.work, self.results)
        return ungradable_notebook(release, self.cause)


def enter(
    ledger: Ledger, deadline: Deadline, student: str, examined: Examined, release: NotebookNode
) -> Verdict:
    """A kill leaves the old state, the new one, or "not graded yet".

    Formgrader never shows one attempt while the gradebook takes marks for another: the old
    notebook goes before the commit, and the new one comes after it.
    """
    gradebook, lab = ledger.gradebook, ledger.lab
    submitted, out, feedback = (
        folder_of(ledger.course, step, lab, student)
        for step in ("submitted", "autograded", "feedback")
    )
    verdict, timestamp = examined.verdict(), None
    try:
        timestamp = timestamp_of(submitted)
    except CourseError as error:
        verdict.flags.append(str(error))
    files = {FILE_NAME: verdict.dumps().encode()}  # first in, so last out
    files[f"{lab}.ipynb"] = json.dumps(examined.notebook(release), indent=1).encode()
    # The exchange matches feedback to work by these.
    files |= {p.name: p.read_bytes() for p in files_in(submitted) if p.name in EXCHANGE_FILES}

    if submission := find_submission(gradebook, lab, student):
        with transaction(gradebook):
            ledger.adopt(submission)
    with ExitStack() as replacements:
        for name, content in files.items():  # a full disk shows here, before anything is lost
            file = replacements.enter_context(atomic_writer(out / name))
            file.write(content)
            file.flush()
        with transaction(gradebook):  # and a locked gradebook here
            for name in (FILE_NAME, f"{lab}.ipynb", *EXCHANGE_FILES):
                (out / name).unlink(missing_ok=True)
            shutil.rmtree(feedback, ignore_errors=True)
            _record(ledger, deadline, student, examined, timestamp)
    return verdict


def _record(
    ledger: Ledger, deadline: Deadline, student: str, examined: Examined, time: datetime | None
) -> None:
    submission = find_or_add_submission(ledger.gradebook, ledger.lab, student)
    before = ledger.basis(submission)
    if time or (before and before.attempt != examined.attempt):
        submission.timestamp = time
    ledger.record(submission, examined.basis, examined.blank)
    if before and before.earlier:  # a mark may have come back, from before its rubric changed
        Judgements(ledger).follow(load_questions(ledger.course, examined.lab), only=student)
    note_failure(ledger, student, None)
    deadline.settle(submission)
