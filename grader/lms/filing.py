"""The id in submitted/ that an owner's files go under. Work that is already there keeps its id."""

from collections.abc import Mapping

from grader.grading.enrollments import enrollments_of, owners_of
from grader.lms.archive import shortened
from grader.store.history import ANONYMOUS, CANVAS, MOODLE, ONE_FILE, Origin
from grader.store.roster import Worksheet, as_id, words
from grader.store.store import Store
from grader.store.view import student_names


class SubmissionIds:
    def __init__(self, store: Store, lab: str, arriving: Mapping[str, Origin]) -> None:
        self.names, self.teams = student_names(store.gradebook), store.roster.teams.get(lab, [])
        self.worksheet = Worksheet(store.roster, lab)
        self.enrollments = {
            enrollment.student: enrollment for enrollment in enrollments_of(store, lab)
        }
        self.owners = owners_of(store.roster, lab, {id_: [o] for id_, o in arriving.items()})
        self.imported = {s: each.origins[0] for s, each in store.attempts(lab).histories.items()}
        self.filed = {(o.source, o.number): s for s, o in self.imported.items()}
        self.missing = {
            s: o
            for s, o in self.imported.items()
            if o.source == CANVAS and {s, o.number}.isdisjoint(arriving)
        }

    def id_for(self, origin: Origin) -> str:
        if origin.source not in (CANVAS, MOODLE):
            return self._named_by_hand(origin)
        if filed := self.filed.get((origin.source, origin.number)):
            return filed
        if origin.source == MOODLE:
            return self._from_moodle(origin)
        return self._renamed_by_canvas(origin) or origin.number

    def _named_by_hand(self, origin: Origin) -> str:
        """The submission id for a file that is named after a student's login or address."""
        enrollment = self.enrollments.get("".join(self.owners[origin.number]))
        if origin.number in self.imported or not enrollment:
            return origin.number
        is_theirs = enrollment.work in enrollment.own or origin.source == ONE_FILE
        return (enrollment.work if is_theirs else "".join(enrollment.own[:1])) or origin.number

    def _from_moodle(self, origin: Origin) -> str:
        is_group = self.worksheet.is_group(origin.name)
        if self.worksheet.rows_of([origin]) and not is_group:
            return self.worksheet.rows[origin.number].student
        taken = words(self.names.get(origin.number) or origin.name) != words(origin.name)
        if is_group or taken or origin.number in self.worksheet.rows:
            return f"{shortened(as_id(origin.name), 80)}-{origin.number}"
        return origin.number

    def _renamed_by_canvas(self, origin: Origin) -> str:
        """The id under which this work was imported before, if Canvas has since changed it.

        That happens when anonymity ends. Canvas also shows a group's work under any one member.
        """
        team = next((team for team in self.teams if origin.number in team), [])
        for submission, earlier in self.missing.items():
            same_upload = origin.upload and origin.upload == earlier.upload
            same_name = origin.name and origin.name == earlier.name
            if same_upload and (same_name or submission.startswith(ANONYMOUS)):
                return submission
            if same_name and submission in team:
                return submission
        return ""
