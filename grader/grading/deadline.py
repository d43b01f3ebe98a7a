"""How late an attempt is, and what that costs. Every mark takes its penalty from here."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from nbgrader.api import SubmittedAssignment

from grader.authoring.labs import Lab
from grader.bridge.gradebook import due_date, find_submission
from grader.bridge.hooks import late_plugin
from grader.grading.enrollments import enrollments_of, teams_by_work
from grader.store.history import CANVAS, MOODLE, AfterDue, Attempt, Origin
from grader.store.settings import Allowance
from grader.store.store import Store
from grader.store.view import show_lateness


@dataclass(frozen=True)
class Lateness:
    late: bool = False
    penalty: float | None = 0.0  # None: it depends on a time that nobody has given
    note: str = ""


class Deadline:
    """One lab's due date, penalty and exceptions. Only `settle` writes."""

    def __init__(self, store: Store, lab: Lab) -> None:
        self.store, self.lab = store, lab
        self.due, self.penalty = due_date(store.gradebook, lab.id), store.penalty(lab.id)
        self.plugin = late_plugin(store.course.config)

    def judge(self, student: str, score: float, attempt: Attempt | None = None) -> Lateness:
        """How late an attempt is, and its penalty. By default, that is the attempt that counts."""
        attempt = attempt or self.store.attempts(self.lab.id)[student].counting
        origin, seconds = attempt.origin, self._seconds_late(attempt)
        if seconds == 0 or (seconds is None and origin.source == CANVAS and not origin.late):
            return Lateness()
        allowances = self._allowances.get(student, [])
        extensions = [self._after_due(allowance.extension) for allowance in allowances]
        submission = find_submission(self.store.gradebook, self.lab.id, student)
        if submission and submission.extension:  # given through nbgrader's API
            extensions.append(submission.extension.total_seconds())
        extension = max([0.0, *filter(None, extensions)])
        if seconds is not None:
            seconds = max(seconds - extension, 0.0)
        if any(allowance.waived for allowance in allowances):
            return Lateness(origin.late if seconds is None else seconds > 0)
        if seconds is None:
            return self._without_a_time(student, score, origin, bool(extension))
        return Lateness(seconds > 0, self._cost(student, score, seconds))

    def settle(self, submission: SubmittedAssignment) -> None:
        """Copies the time and the penalty to where nbgrader reads them. The caller commits."""
        student, gradebook = submission.student_id, self.store.gradebook
        time = self.store.attempts(self.lab.id)[student].counting.time
        show_lateness(gradebook, submission, time, lambda x: self.judge(student, x).penalty)

    def _seconds_late(self, attempt: Attempt) -> float | None:
        if attempt.late_as_set is not None:
            return self._after_due(attempt.late_as_set)
        if attempt.late_in_worksheet:  # an extension lowers it, and an older sheet cannot undo that
            return min(attempt.late_in_worksheet.values())
        return self._after_due(attempt.time.isoformat()) if attempt.time else None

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
        """The exceptions that hold for each submission. One member's holds for the whole team."""
        granted = self.store.allowances(self.lab.id)
        if not granted:
            return {}
        teams = teams_by_work(enrollments_of(self.store, self.lab.id))
        return {
            work: [granted[id_] for enrollment in team for id_ in enrollment.ids & granted.keys()]
            for work, team in teams.items()
        }
