"""Grading a lab's submissions. Every command and button that grades comes here."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from functools import partial

import psutil

from course_lib.errors import CourseError
from grader.authoring.labs import Lab, grade_id, load_lab, read_notebook
from grader.bridge.gradebook import GradebookUnavailable, find_submission, require_registered
from grader.course import Course, folder_of, notebook_of
from grader.grading.autograder import Autograder
from grader.grading.comparing import advice
from grader.grading.deadline import Deadline
from grader.grading.entering import GradedAttempt, enter
from grader.grading.graded import Graded, changed_answers, graded
from grader.grading.outcome import GradingOutcome, raise_failures
from grader.grading.tests_version import tests_version
from grader.sandbox.pool import MachineFailure, SandboxPool
from grader.store import verdict as verdicts
from grader.store.history import Attempt
from grader.store.store import Store, open_store

# Submissions in flight: enough that one endless loop idles no core, few enough to bound memory.
LOOK_AHEAD = 32


def core_count() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()


class OnMarkChange(Enum):
    """What to do where today's tests give an attempt other marks than it has."""

    HOLD = auto()  # keep its marks, and enter everyone else's
    LIST = auto()  # enter nothing at all
    APPLY = auto()


@contextmanager
def open_batch(course: Course, lab: str) -> Iterator["Batch"]:
    """Opens a lab for grading. Until it is closed, nothing else builds, grades or imports it."""
    loaded = load_lab(course.directory, lab)
    with open_store(course) as store, store.changing(lab):
        require_registered(store.gradebook, loaded)
        yield Batch(store, loaded)


class Batch:
    def __init__(self, store: Store, lab: Lab) -> None:
        self.store, self.course, self.lab = store, store.course, lab
        self.attempts, self.ledger = store.attempts(lab.id), store.ledger(lab.id)
        self.deadline = Deadline(store, lab)
        self.release = read_notebook(notebook_of(self.course.directory, "release", lab.id))
        released = {grade_id(cell) for cell in self.release.cells} - {""}
        if released != {name for name, *_ in self.lab.cell_ids}:
            raise CourseError(f"{self.lab.id}'s release is out of date. Run `lmgrader build`.")
        self.tests = tests_version(self.lab)

    def outdated(self, students: Sequence[str]) -> list[str]:
        """The students with an attempt that has no marks yet.

        Changed tests do not make marks stale.
        """
        return [
            student
            for student in students
            if not isinstance(graded(self.ledger, student), Graded)
            or not all(attempt.tests for attempt in self._others(student))
        ]

    def under_other_tests(self, students: Sequence[str]) -> list[str]:
        bases = {student: self.attempts[student].graded_version for student in students}
        return [
            student
            for student, graded_version in bases.items()
            if graded_version and graded_version.tests != self.tests
        ]

    def grade(
        self, students: Sequence[str], jobs: int, on_change: OnMarkChange = OnMarkChange.HOLD
    ) -> Iterator[GradingOutcome]:
        if not students:
            return
        for student in students:  # refuses a newer release's before anything is written
            verdicts.load(folder_of(self.course.directory, "autograded", self.lab.id, student))
        size = min(jobs, len(students))
        with ExitStack() as stack:
            try:
                pool = stack.enter_context(SandboxPool(size, [self.course.root]))
                autograder = Autograder(self.lab, pool)
            except (MachineFailure, OSError) as error:
                for student in students:
                    self._fail(student, error, on_change)
                raise
            flying: deque[tuple[str, list[Callable[[], GradedAttempt]]]] = deque()
            for student in students:
                flights = [self._start(student, each, autograder) for each in self._due(student)]
                flying.append((student, flights))
                if len(flying) > max(LOOK_AHEAD, 2 * size):
                    yield self._finish(*flying.popleft(), on_change)
            while flying:
                yield self._finish(*flying.popleft(), on_change)

    def _others(self, student: str) -> list[Attempt]:
        """The attempts that do not count."""
        history = self.attempts[student]
        kept = (each for each in history.attempts if self.attempts.folder(student, each).is_dir())
        return [attempt for attempt in kept if attempt is not history.counting]

    def _due(self, student: str) -> list[Attempt]:
        """The attempt that counts, then the others that today's tests have not scored."""
        unscored = [attempt for attempt in self._others(student) if attempt.tests != self.tests]
        return [self.attempts[student].counting, *unscored]

    def _start(
        self, student: str, attempt: Attempt, autograder: Autograder
    ) -> Callable[[], GradedAttempt]:
        graded_attempt = partial(GradedAttempt, self.lab, attempt, self.tests)
        try:
            work = autograder.read(self.attempts.folder(student, attempt))
        except CourseError as error:
            return partial(graded_attempt, None, {}, str(error))
        results = autograder.start(work)
        return lambda: graded_attempt(work, results(), "")

    def _finish(
        self, student: str, flights: list[Callable[[], GradedAttempt]], on_change: OnMarkChange
    ) -> GradingOutcome:
        try:
            counting, *others = [wait() for wait in flights]
            submission = find_submission(self.ledger.gradebook, self.lab.id, student)
            moves = self.ledger.moves(submission, counting.graded_version) if submission else []
            revisited = submission is not None or bool(others)
            if on_change is OnMarkChange.LIST:
                return GradingOutcome(student, moves=moves)
            if others:
                with self.store.transaction():
                    for other in others:
                        self.ledger.note_scores(student, other.graded_version)
            if moves and on_change is OnMarkChange.HOLD:
                return GradingOutcome(student, moves=moves)
            verdict = enter(self.store, self.deadline, student, counting, self.release)
        except (MachineFailure, OSError) as error:
            return self._fail(student, error, on_change)
        return GradingOutcome(
            student, verdict, moves, verdict.flags + (self._notes(student) if revisited else [])
        )

    def _notes(self, student: str) -> list[str]:
        state = graded(self.ledger, student)
        if not isinstance(state, Graded):
            return []
        return [*filter(None, [changed_answers(state.cells), advice(self.deadline, state)])]

    def _fail(self, student: str, error: Exception, on_change: OnMarkChange) -> GradingOutcome:
        cause = str(error).rstrip(".") + "."
        if on_change is not OnMarkChange.LIST:
            # A full disk has no room for the cause either.
            with suppress(GradebookUnavailable), self.store.transaction():
                self.attempts[student].failure = cause
                self.attempts.save(student)
        return GradingOutcome(student, failure=cause)


def next_steps(batch: Batch, everyone: Sequence[str], outcomes: Sequence[GradingOutcome]) -> str:
    """What is left to do, if anything. Raises CourseError if the machine failed someone."""
    lab = batch.lab.id
    raise_failures(lab, outcomes)
    if held := sum(bool(outcome.moves and not outcome.verdict) for outcome in outcomes):
        return (
            f"{held} submissions were left as they are, though today's tests would move marks. "
            f"To move them, run `lmgrader regrade {lab} --apply`."
        )
    if older := len(batch.under_other_tests(everyone)):
        return (
            f"{older} submissions were graded under other tests, and their marks stand. "
            f"`lmgrader regrade {lab}` lists any that would move."
        )
    return ""
