"""Where each student stands in one lab. Every export and page reads it here, and nothing writes."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from nbgrader.api import Gradebook

from course_lib.errors import CourseError
from grader.authoring.labs import load_lab
from grader.bridge.gradebook import require_registered
from grader.bridge.ledger import CellMark, Ledger
from grader.course import Course, folder_of
from grader.grading.comparing import advice
from grader.grading.deadline import Deadline
from grader.grading.graded import Graded, NotGraded, changed_answers, graded
from grader.grading.seats import entries
from grader.grading.submission import SubmissionReader, Work
from grader.grading.verdict import Verdict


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
        """None if it could not be graded, or if its files have since been taken away."""
        try:
            return reader.read(self.folder) if self.folder and self.was_read else None
        except CourseError:
            return None

    @property
    def by_hand(self) -> bool:
        """The grader could not read the file, and a person has given every mark."""
        return bool(self.verdict) and not self.was_read and self.status != Status.UNGRADABLE

    @property
    def so_far(self) -> float | None:
        """The points given until now, before any penalty."""
        if self.status not in (Status.GRADED, Status.NEEDS_MARKING, Status.LATENESS_UNKNOWN):
            return None
        return round(sum(score or 0.0 for score in self.scores.values()), 4)

    @property
    def total(self) -> float | None:
        """None until the mark is final."""
        if self.status != Status.GRADED or self.so_far is None:
            return None
        return round(max(self.so_far - self.penalty, 0), 4)


class LabMarks:
    """Reads the lab once, for many students."""

    def __init__(self, course: Course, gradebook: Gradebook, lab: str) -> None:
        loaded = load_lab(course.directory, lab)
        require_registered(gradebook, loaded)
        self.ledger = Ledger(course.directory, gradebook, lab)
        self.deadline = Deadline(course, gradebook, loaded)

    def of(self, student: str, name: str = "") -> Mark:
        name = "" if name == student else name  # formgrader's stand-in for a missing name
        match graded(self.ledger, student):
            case Graded() as state:
                return self._graded(student, name, state)
            case NotGraded(why):
                return Mark(student, name, Status.NOT_GRADED, [why])
        return Mark(student, name, Status.NOT_SUBMITTED)

    def _graded(self, student: str, name: str, state: Graded) -> Mark:
        cells, verdict = self.ledger.cells(state.submission, state.basis), state.verdict
        scores = {cell: mark.score for cell, mark in cells.items()}
        lateness = self.deadline.judge(student, sum(score or 0.0 for score in scores.values()))
        notes = [*verdict.flags, changed_answers(cells), lateness.note]
        notes.append(advice(self.ledger, self.deadline, state))
        if None not in scores.values():
            status = Status.LATENESS_UNKNOWN if lateness.penalty is None else Status.GRADED
        elif verdict.status == "graded":
            status = Status.NEEDS_MARKING
        else:
            status, notes = Status.UNGRADABLE, [verdict.cause, *notes]
        folder = folder_of(self.ledger.course, "submitted", self.ledger.lab, student)
        mark = Mark(student, name, status, [*filter(None, notes)], verdict, scores)
        mark.late, mark.penalty = lateness.late, lateness.penalty or 0.0
        mark.cells, mark.folder = cells, folder
        return mark


def class_marks(course: Course, gradebook: Gradebook, lab: str) -> list[Mark]:
    marks = LabMarks(course, gradebook, lab)
    return [marks.of(student, name) for student, name in entries(course, gradebook, lab)]
