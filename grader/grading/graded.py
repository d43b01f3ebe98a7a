"""Whether the gradebook's marks are for the attempt that counts. Grading and exports both ask."""

from collections.abc import Mapping
from dataclasses import dataclass

from nbgrader.api import SubmittedAssignment

from grader.authoring.labs import TEST_PREFIX
from grader.bridge.gradebook import find_submission
from grader.course import folder_of
from grader.store import verdict as verdicts
from grader.store.graded_version import GradedVersion
from grader.store.history import History
from grader.store.ledger import CellMark, Ledger


@dataclass(frozen=True)
class Graded:
    submission: SubmittedAssignment
    history: History
    graded_version: GradedVersion
    verdict: verdicts.Verdict
    cells: dict[str, CellMark]  # by grade id


@dataclass(frozen=True)
class NotGraded:
    why: str  # and what to do about it


def graded(ledger: Ledger, student: str) -> Graded | NotGraded | None:
    """The student's marks, or why they have none yet. Returns None if nothing was handed in."""
    lab, history = ledger.lab, ledger.attempts[student]
    if student not in ledger.attempts.histories:
        return None
    run = f"Run `lmgrader grade {lab}`."
    submission = find_submission(ledger.gradebook, lab, student)
    verdict = verdicts.load(folder_of(ledger.attempts.course, "autograded", lab, student))
    graded_version = ledger.graded_version(submission) if submission else None
    if not (verdict and graded_version and _agree(verdict, graded_version)):
        why = run
    elif graded_version.attempt != history.counts:
        why = f"Another attempt counts since it was graded. {run}"
    elif graded_version.answers.keys() != ledger.max_scores.keys():
        why = (
            f"The lab's exercises or questions have changed. Run `lmgrader regrade {lab} --apply`."
        )
    else:
        return Graded(
            submission, history, graded_version, verdict, ledger.cells(submission, graded_version)
        )
    if history.failure:
        why = f"Grading failed, through no fault of the work: {history.failure} {run}"
    return NotGraded(why)


def changed_answers(cells: Mapping[str, CellMark]) -> str:
    """A sentence, for as long as an answer that changed after marking waits for a marker."""
    waiting = ", ".join(
        f"{cell.removeprefix(TEST_PREFIX)} (had {mark.earlier.score:g})"
        for cell, mark in cells.items()
        if mark.earlier
    )
    return f"Changed after marking, so to be marked again: {waiting}." if waiting else ""


def _agree(verdict: verdicts.Verdict, graded_version: GradedVersion) -> bool:
    """Whether verdict.json and the gradebook agree. They do not if one is from an older backup."""
    return (verdict.submission_digest, verdict.grader_digest) == (
        graded_version.files,
        graded_version.tests,
    )
