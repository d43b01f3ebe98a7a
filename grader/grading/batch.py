"""Grading a lab's submissions. Every command and button that grades comes here."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path

import psutil

from course_lib.errors import CourseError
from grader.authoring.labs import grade_id, load_lab, read_notebook
from grader.bridge.gradebook import (
    GradebookUnavailable,
    find_submission,
    open_gradebook,
    require_registered,
    transaction,
)
from grader.bridge.ledger import Ledger
from grader.course import Course, folder_of, notebook_of
from grader.grading.attempts import attempts_of, open_attempts
from grader.grading.comparing import advice, save_scores, scored_under
from grader.grading.deadline import Deadline
from grader.grading.entering import Examined, enter
from grader.grading.examiner import Examiner
from grader.grading.graded import Graded, changed_answers, graded, note_failure
from grader.grading.outcome import Outcome, raise_failures
from grader.grading.submission import digest_of
from grader.grading.tests_version import tests_version
from grader.grading.verdict import Verdict
from grader.sandbox.pool import MachineFailure, SandboxPool

# Submissions in flight: enough that one endless loop idles no core, few enough to bound memory.
LOOK_AHEAD = 32


def core_count() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()


class OnMove(Enum):
    """What to do where today's tests give an attempt other marks than it has."""

    HOLD = auto()  # keep its marks, and enter everyone else's
    LIST = auto()  # enter nothing at all
    APPLY = auto()


@contextmanager
def open_batch(course: Course, lab: str) -> Iterator["Batch"]:
    """While it is open, nothing else builds the lab, grades it or moves its attempts."""
    loaded = load_lab(course.directory, lab)
    with open_attempts(course.directory, lab), open_gradebook(course.directory) as gradebook:
        require_registered(gradebook, loaded)
        yield Batch(
            course, Ledger(course.directory, gradebook, lab), Deadline(course, gradebook, loaded)
        )


class Batch:
    def __init__(self, course: Course, ledger: Ledger, deadline: Deadline) -> None:
        self.course, self.ledger, self.deadline, self.lab = course, ledger, deadline, deadline.lab
        self.release = read_notebook(notebook_of(course.directory, "release", self.lab.id))
        released = {grade_id(cell) for cell in self.release.cells} - {""}
        if released != {name for name, *_ in self.lab.cell_ids}:
            raise CourseError(f"{self.lab.id}'s release is out of date. Run `lmgrader build`.")
        self.tests = tests_version(self.lab)

    def outdated(self, students: Sequence[str]) -> list[str]:
        """Those with an attempt that has no marks yet. New tests outdate nobody."""
        return [
            student
            for student in students
            if not isinstance(graded(self.ledger, student), Graded)
            or self._others(student).keys() - scored_under(self.ledger, student).keys()
        ]

    def under_other_tests(self, students: Sequence[str]) -> list[str]:
        found = (find_submission(self.ledger.gradebook, self.lab.id, s) for s in students)
        bases = {each.student_id: self.ledger.basis(each) for each in found if each}
        return [student for student, basis in bases.items() if basis and basis.tests != self.tests]

    def grade(
        self, students: Sequence[str], jobs: int, on_move: OnMove = OnMove.HOLD
    ) -> Iterator[Outcome]:
        if not students:
            return
        for student in students:  # refuses a newer release's before anything is written
            Verdict.load(folder_of(self.course.directory, "autograded", self.lab.id, student))
        size = min(jobs, len(students))
        with ExitStack() as stack:
            try:
                pool = stack.enter_context(SandboxPool(size, [self.course.root]))
                examiner = Examiner(self.lab, pool)
            except (MachineFailure, OSError) as error:
                for student in students:
                    self._fail(student, error, on_move)
                raise
            flying: deque[tuple[str, list[Callable[[], Examined]]]] = deque()
            for student in students:
                flying.append((student, [self._start(f, examiner) for f in self._due(student)]))
                if len(flying) > max(LOOK_AHEAD, 2 * size):
                    yield self._finish(*flying.popleft(), on_move)
            while flying:
                yield self._finish(*flying.popleft(), on_move)

    def _others(self, student: str) -> dict[str, Path]:
        """The attempts that do not count, by digest."""
        attempts = attempts_of(self.course.directory, self.lab.id, student)
        return {digest_of(each.folder): each.folder for each in attempts if not each.counts}

    def _due(self, student: str) -> list[Path]:
        """The attempt that counts, then the others that today's tests have not scored."""
        others = self._others(student)
        scored = scored_under(self.ledger, student) if others else {}
        unscored = [folder for digest, folder in others.items() if scored.get(digest) != self.tests]
        return [folder_of(self.course.directory, "submitted", self.lab.id, student), *unscored]

    def _start(self, folder: Path, examiner: Examiner) -> Callable[[], Examined]:
        examined = partial(Examined, self.lab, digest_of(folder), self.tests)
        try:
            work = examiner.read(folder)
        except CourseError as error:
            return partial(examined, None, {}, str(error))
        results = examiner.start(work)
        return lambda: examined(work, results(), "")

    def _finish(
        self, student: str, flights: list[Callable[[], Examined]], on_move: OnMove
    ) -> Outcome:
        try:
            counting, *others = [wait() for wait in flights]
            submission = find_submission(self.ledger.gradebook, self.lab.id, student)
            moves = self.ledger.moves(submission, counting.basis) if submission else []
            revisited = submission is not None or bool(others)
            if on_move is OnMove.LIST:
                return Outcome(student, moves=moves)
            if others:
                with transaction(self.ledger.gradebook):
                    save_scores(self.ledger, student, [attempt.basis for attempt in others])
            if moves and on_move is OnMove.HOLD:
                return Outcome(student, moves=moves)
            verdict = enter(self.ledger, self.deadline, student, counting, self.release)
        except (MachineFailure, OSError) as error:
            return self._fail(student, error, on_move)
        return Outcome(
            student, verdict, moves, verdict.flags + (self._notes(student) if revisited else [])
        )

    def _notes(self, student: str) -> list[str]:
        state = graded(self.ledger, student)
        if not isinstance(state, Graded):
            return []
        cells = self.ledger.cells(state.submission, state.basis)
        return [*filter(None, [changed_answers(cells), advice(self.ledger, self.deadline, state)])]

    def _fail(self, student: str, error: Exception, on_move: OnMove) -> Outcome:
        cause = str(error).rstrip(".") + "."
        if on_move is not OnMove.LIST:
            # A full disk has no room for the cause either.
            with suppress(GradebookUnavailable), transaction(self.ledger.gradebook):
                note_failure(self.ledger, student, cause)
        return Outcome(student, failure=cause)


def closing_words(batch: Batch, everyone: Sequence[str], outcomes: Sequence[Outcome]) -> str:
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
