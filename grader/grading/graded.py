"""Whether the gradebook's marks are for the attempt that counts. Grading and exports both ask."""

from collections.abc import Mapping
from dataclasses import dataclass

from nbgrader.api import SubmittedAssignment

from grader.authoring.labs import TEST_PREFIX
from grader.bridge.basis import Basis
from grader.bridge.gradebook import find_submission
from grader.bridge.ledger import CellMark, Ledger
from grader.bridge.records import read_record, write_record
from grader.course import folder_of
from grader.grading.attempts import History
from grader.grading.submission import digest_of
from grader.grading.verdict import Verdict


@dataclass(frozen=True)
class Graded:
    submission: SubmittedAssignment
    basis: Basis
    verdict: Verdict


@dataclass(frozen=True)
class NotGraded:
    why: str  # and what to do about it


def graded(ledger: Ledger, student: str) -> Graded | NotGraded | None:
    """None if nothing was handed in."""
    lab, history = ledger.lab, History(ledger.course, ledger.lab, student)
    run = f"Run `lmgrader grade {lab}`."
    if history.is_switching:
        return NotGraded(f"A change of attempt was cut off. {run}")
    submission = find_submission(ledger.gradebook, lab, student)
    if not submission and not history.current.is_dir():
        return None
    verdict = Verdict.load(folder_of(ledger.course, "autograded", lab, student))
    basis = ledger.basis(submission) if submission else None
    if not (verdict and basis and _agree(verdict, basis)):
        why = run
    elif history.current.is_dir() and digest_of(history.current) != basis.attempt:
        why = f"The files changed after grading. {run}"
    elif basis.answers.keys() != ledger.max_scores.keys():
        why = (
            f"The lab's exercises or questions have changed. Run `lmgrader regrade {lab} --apply`."
        )
    else:
        return Graded(submission, basis, verdict)
    failure = read_record(ledger.gradebook, "failure", lab, student)
    return NotGraded(
        f"Grading failed, through no fault of the work: {failure} {run}" if failure else why
    )


def changed_answers(cells: Mapping[str, CellMark]) -> str:
    """A sentence, for as long as an answer that changed after marking waits for a marker."""
    waiting = [
        f"{cell.removeprefix(TEST_PREFIX)} (had {mark.earlier.score:g})"
        for cell, mark in cells.items()
        if mark.earlier
    ]
    return f"Changed after marking, so to be marked again: {', '.join(waiting)}." * bool(waiting)


def note_failure(ledger: Ledger, student: str, cause: str | None) -> None:
    """None says that grading has succeeded since. The caller commits."""
    write_record(ledger.gradebook, "failure", ledger.lab, student, cause)


def _agree(verdict: Verdict, basis: Basis) -> bool:
    """They differ if the gradebook, or autograded/, comes from an older backup."""
    return (verdict.submission_digest, verdict.grader_digest) == (basis.attempt, basis.tests)
