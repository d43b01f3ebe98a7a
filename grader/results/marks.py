"""Each submission's mark and status in one lab. Every export and page reads it here."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from pathlib import Path

from course_lib.errors import CourseError
from grader.authoring.labs import Lab
from grader.bridge.gradebook import require_registered
from grader.grading.comparing import advice
from grader.grading.deadline import Deadline
from grader.grading.enrollments import enrollments_of, teams_by_work
from grader.grading.graded import Graded, NotGraded, changed_answers, graded
from grader.grading.submission import SubmissionReader, Work
from grader.store.graded_version import short_digest
from grader.store.ledger import CellMark
from grader.store.store import Store
from grader.store.verdict import Verdict


class Status(StrEnum):
    GRADED = "graded"
    NEEDS_MARKING = "needs marking by hand"
    LATENESS_UNKNOWN = "lateness unknown"
    NOT_GRADED = "not graded yet"
    UNGRADABLE = "could not be graded"
    NOT_SUBMITTED = "not submitted"
    EXCUSED = "excused"


@dataclass
class Mark:
    student: str
    name: str
    status: Status
    notes: list[str] = field(default_factory=list)  # reasons for a person to look
    verdict: Verdict | None = None
    scores: dict[str, float | None] = field(default_factory=dict)  # by grade id; None is unmarked
    late: bool = False
    penalty: float = 0.0
    cells: dict[str, CellMark] = field(default_factory=dict)  # by grade id
    folder: Path | None = None  # of the attempt that the marks are for

    @property
    def was_read(self) -> bool:
        return self.verdict is not None and self.verdict.status == "graded"

    def work(self, reader: SubmissionReader) -> Work | None:
        """Reads the graded notebook.

        Returns None if it was unreadable, or has since been removed.
        """
        try:
            return reader.read(self.folder) if self.folder and self.was_read else None
        except CourseError:
            return None

    @property
    def by_hand(self) -> bool:
        """Whether the grader could not read the file, and a person has given every mark."""
        return bool(self.verdict) and not self.was_read and self.status != Status.UNGRADABLE

    @property
    def so_far(self) -> float | None:
        """The points given until now, before any penalty."""
        if self.status not in (Status.GRADED, Status.NEEDS_MARKING, Status.LATENESS_UNKNOWN):
            return None
        return round(sum(score or 0.0 for score in self.scores.values()), 4)

    @property
    def total(self) -> float | None:
        """The mark after any penalty, or None while it is not final."""
        if self.status != Status.GRADED or self.so_far is None:
            return None
        return round(max(self.so_far - self.penalty, 0), 4)

    @property
    def comments(self) -> dict[str, str]:
        """What people wrote, by grade id."""
        return {name: cell.comment for name, cell in self.cells.items() if cell.comment}

    @property
    def stamp(self) -> str:
        """A digest that changes whenever the feedback page would."""
        cells = [(cell.score, cell.max_score, cell.answer) for cell in self.cells.values()]
        return short_digest([self.status, self.penalty, cells, self.comments])


class LabMarks:
    """Reads the lab once, for many students."""

    def __init__(self, store: Store, lab: Lab) -> None:
        require_registered(store.gradebook, lab)
        self.store, self.lab, self.deadline = store, lab, Deadline(store, lab)
        self.attempts, self.ledger = store.attempts(lab.id), store.ledger(lab.id)
        self.enrollments = enrollments_of(store, lab.id)
        self.teams = teams_by_work(self.enrollments)
        self.of = cache(self._of)

    def counts(self, submission: str) -> bool:
        """Whether a submission counts.

        It does not if a partner's does, or its authors are excused.
        """
        return not all(enrollment.excused for enrollment in self.teams.get(submission, []))

    def of_class(self) -> list[Mark]:
        """A mark for each submission that counts, and for each student who has not handed in."""
        owing = (
            enrollment
            for enrollment in self.enrollments
            if not (enrollment.work or enrollment.excused)
        )
        marks = [
            Mark(enrollment.student, enrollment.name, Status.NOT_SUBMITTED) for enrollment in owing
        ]
        return sorted([*marks, *map(self.of, self.teams)], key=lambda mark: mark.student)

    def settle(self) -> None:
        """Copies every late penalty to where nbgrader reads it. The caller commits."""
        for submission in self.store.gradebook.assignment_submissions(self.lab.id):
            self.deadline.settle(submission)

    def _of(self, student: str) -> Mark:
        name = " and ".join(
            filter(None, (enrollment.name for enrollment in self.teams.get(student, [])))
        )
        match graded(self.ledger, student):
            case Graded() as state:
                return self._graded(student, name, state)
            case NotGraded(why):
                return Mark(student, name, Status.NOT_GRADED, [why])
        return Mark(student, name, Status.NOT_SUBMITTED)

    def _graded(self, student: str, name: str, state: Graded) -> Mark:
        cells, verdict = state.cells, state.verdict
        scores = {cell: mark.score for cell, mark in cells.items()}
        lateness = self.deadline.judge(student, sum(score or 0.0 for score in scores.values()))
        notes = [*verdict.flags, changed_answers(cells), lateness.note]
        notes.append(advice(self.deadline, state))
        if None not in scores.values():
            status = Status.LATENESS_UNKNOWN if lateness.penalty is None else Status.GRADED
        elif verdict.status == "graded":
            status = Status.NEEDS_MARKING
        else:
            status, notes = Status.UNGRADABLE, [verdict.cause, *notes]
        folder = self.attempts.folder(student, state.history.counting)
        mark = Mark(student, name, status, [*filter(None, notes)], verdict, scores)
        mark.late, mark.penalty = lateness.late, lateness.penalty or 0.0
        mark.cells, mark.folder = cells, folder
        return mark
