"""The way in to all that a course stores."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from nbgrader.api import Gradebook

from course_lib.errors import CourseError
from grader.bridge.gradebook import open_gradebook, transaction
from grader.course import Course, lab_lock
from grader.store.attempts import HISTORIES, Attempts
from grader.store.folders import RECORDS, SEED_FILE
from grader.store.ledger import Ledger
from grader.store.migration import migrate
from grader.store.records import Records
from grader.store.roster import EMAIL, Roster
from grader.store.settings import ALLOWANCES, EVERY_LAB, PENALTIES, Allowance, Penalty
from grader.store.view import name_student

_ROSTER = Records("roster", Roster)


class Store:
    """A course's roster, attempts, marks and settings. Writes are saved by a `transaction`."""

    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self.course, self.gradebook = course, gradebook
        self._attempts: dict[str, Attempts] = {}
        self._ledgers: dict[str, Ledger] = {}

    def attempts(self, lab: str) -> Attempts:
        if lab not in self._attempts:
            self._attempts[lab] = Attempts(self.course.directory, self.gradebook, lab)
        return self._attempts[lab]

    def ledger(self, lab: str) -> Ledger:
        if lab not in self._ledgers:
            self._ledgers[lab] = Ledger(self.attempts(lab))
        return self._ledgers[lab]

    @cached_property
    def roster(self) -> Roster:
        return _ROSTER.get(self.gradebook, EVERY_LAB, "class") or Roster()

    def save_roster(self) -> None:
        _ROSTER.put(self.gradebook, EVERY_LAB, "class", self.roster)
        for student, person in self.roster.people.items():
            name_student(self.gradebook, student, person.name, person.ids.get(EMAIL, ""))

    def penalty(self, lab: str) -> Penalty | None:
        own, common = (PENALTIES.get(self.gradebook, scope, "late") for scope in (lab, EVERY_LAB))
        return own or common

    def set_penalty(self, lab: str, penalty: Penalty | None) -> None:
        PENALTIES.put(self.gradebook, lab, "late", penalty)

    def allowances(self, lab: str) -> dict[str, Allowance]:
        return ALLOWANCES.all(self.gradebook, lab)

    def allow(self, lab: str, student: str, allowance: Allowance) -> None:
        ALLOWANCES.put(
            self.gradebook, lab, student, None if allowance == Allowance() else allowance
        )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What the block writes is saved together. If it fails, what it changed is forgotten."""
        try:
            with transaction(self.gradebook):
                yield
        except BaseException:
            for attempts in self._attempts.values():
                attempts.reload()
            vars(self).pop("roster", None)
            raise

    @contextmanager
    def changing(self, lab: str) -> Iterator[None]:
        """Locks a lab, so that nothing else builds it, grades it or changes its attempts."""
        with lab_lock(self.course.directory, lab):
            if lab in self._attempts:  # it was read before the lock was taken
                self._attempts[lab].reload()
            attempts = self.attempts(lab)
            try:
                attempts.sync()
                yield
            finally:
                shutil.rmtree(attempts.scratch, ignore_errors=True)


@contextmanager
def open_store(course: Course) -> Iterator[Store]:
    """Opens the course's store. That of an earlier release is migrated first."""
    with open_gradebook(course.directory) as gradebook:
        migrate(course, gradebook)
        if not (course.root / SEED_FILE).exists() and any(
            HISTORIES.all(gradebook, lab.name) for lab in gradebook.assignments
        ):
            raise CourseError(
                f"{SEED_FILE} is missing. {RECORDS}/ belongs with the gradebook: it holds the "
                "secret of the hidden tests, and every attempt. Copy it from the original course."
            )
        yield Store(course, gradebook)
