"""How late a submission is, and what that costs. Every mark takes its penalty from here."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from nbgrader.api import Gradebook, SubmittedAssignment

from course_lib.errors import CourseError
from grader.authoring.labs import Lab
from grader.bridge.gradebook import find_submission
from grader.bridge.lateness import due_date, late_plugin, set_late_penalty
from grader.course import Course, folder_of
from grader.grading.allowances import (
    INSTRUCTOR,
    WORKSHEET,
    AfterDue,
    Allowance,
    allowances_of,
    penalty_of,
    stated_lateness,
)
from grader.grading.origin import CANVAS, MOODLE, Origin
from grader.grading.seats import seats_of, teams_by_work
from grader.grading.times import timestamp_of


@dataclass(frozen=True)
class Lateness:
    late: bool = False
    penalty: float | None = 0.0  # None: it depends on a time that nobody has given
    note: str = ""
    seconds: float | None = None  # after the due date and any extension, where that is known


class Deadline:
    """One lab's. Only `settle` and `settle_all` write."""

    def __init__(self, course: Course, gradebook: Gradebook, lab: Lab) -> None:
        self.course, self.gradebook, self.lab = course, gradebook, lab
        self.due = due_date(gradebook, lab.id)
        self.penalty = penalty_of(gradebook, lab.id)
        self.plugin = late_plugin(course.config)

    def judge(self, student: str, score: float, folder: Path | None = None) -> Lateness:
        """Of the attempt in `folder`, by default the one that counts."""
        counting = folder_of(self.course.directory, "submitted", self.lab.id, student)
        folder = folder or counting
        submission = find_submission(self.gradebook, self.lab.id, student)
        stamp = submission.timestamp if submission and folder == counting else None
        origin = Origin.load(folder)
        seconds = self._seconds_late(student, folder, stamp)
        if seconds == 0 or (seconds is None and origin.source == CANVAS and not origin.late):
            return Lateness(seconds=0.0)
        allowances = self._allowances.get(student, [])
        extensions = [self._after_due(allowance.extension) for allowance in allowances]
        if submission and submission.extension:  # given through nbgrader's API
            extensions.append(submission.extension.total_seconds())
        extension = max([0.0, *filter(None, extensions)])
        if seconds is not None:
            seconds = max(seconds - extension, 0.0)
        if any(allowance.waived for allowance in allowances):
            return Lateness(origin.late if seconds is None else seconds > 0, seconds=seconds)
        if seconds is None:
            return self._without_a_time(student, score, origin, bool(extension))
        return Lateness(seconds > 0, self._cost(student, score, seconds), seconds=seconds)

    def settle(self, submission: SubmittedAssignment) -> None:
        """Copy the penalty to where nbgrader's own pages read it. The caller commits."""
        student = submission.student_id
        set_late_penalty(self.gradebook, submission, lambda x: self.judge(student, x).penalty)

    def settle_all(self) -> None:
        for submission in self.gradebook.assignment_submissions(self.lab.id):
            self.settle(submission)

    def _seconds_late(self, student: str, folder: Path, stamp: datetime | None) -> float | None:
        said = stated_lateness(self.gradebook, self.lab.id, student, folder)
        for source in (INSTRUCTOR, WORKSHEET):
            if source in said:
                return self._after_due(said[source])
        try:
            stamp = stamp or timestamp_of(folder)
        except CourseError:
            return None  # grading flags the file
        return self._after_due(stamp.isoformat()) if stamp else None

    def _after_due(self, when: AfterDue) -> float | None:
        if not isinstance(when, str):
            return when
        if self.due is None:
            return None
        return max((datetime.fromisoformat(when) - self.due).total_seconds(), 0.0)

    def _cost(self, student: str, score: float, seconds: float) -> float:
        if self.penalty:
            return round(min(self.penalty.share(seconds) * self.lab.max_total, score), 4)
        return self.plugin(student, score, seconds) if seconds else 0.0

    def _without_a_time(
        self, student: str, score: float, origin: Origin, extended: bool
    ) -> Lateness:
        if self.penalty:
            if not (self.penalty.percent_a_day and score):
                return Lateness(origin.late)
            return Lateness(origin.late, None, self._how_to_find_out(origin))
        # A plug-in needs a number. Canvas's marker is one second, which any extension covers.
        if origin.late and not extended:
            penalty = self.plugin(student, score, 1.0)
            note = "Canvas does not say how late this is, so the late plug-in was told one second."
            return Lateness(True, penalty, note if penalty != self._worst(student, score) else "")
        if origin.source == MOODLE and self._worst(student, score):
            return Lateness(note=f"No late penalty was taken. {self._how_to_find_out(origin)}")
        return Lateness()

    def _worst(self, student: str, score: float) -> float:
        return self.plugin(student, score, 365 * 86400.0)

    def _how_to_find_out(self, origin: Origin) -> str:
        lab = self.lab.id
        state = f"`lmgrader set {lab} --student ID --late 26h`"
        if origin.late:
            return f"Canvas says that this is late, but not by how much. Say so with {state}."
        if origin.source == MOODLE:
            sheet = f"`lmgrader roster WORKSHEET --lab {lab}`"
            return f"Whether this was late is unknown. Run {sheet}, or {state}."
        if self.due is None:
            return f"{lab} has a late penalty but no due date. Run `lmgrader set {lab} --due TIME`."
        return f"Nothing says when this was handed in. Say so with {state}."

    @cached_property
    def _allowances(self) -> dict[str, list[Allowance]]:
        """By submission. A team has one mark, so what one member was granted holds for all."""
        granted = allowances_of(self.gradebook, self.lab.id)
        if not granted:
            return {}
        teams = teams_by_work(seats_of(self.course, self.gradebook, self.lab.id))
        return {
            work: [granted[id_] for seat in team for id_ in seat.ids & granted.keys()]
            for work, team in teams.items()
        }
