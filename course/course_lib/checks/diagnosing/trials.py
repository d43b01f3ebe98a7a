"""Running edited programs on the public cases, within a budget.

Work is counted and not timed, so that a search ends the same way on every machine. The units are
roughly microseconds on a laptop.
"""

import ast
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

from course_lib.checks.diagnosing.program import Program
from course_lib.checks.judging.comparison import ERROR, agree, facts_of, tested_facts
from course_lib.checks.probing.exercise import Exercise, Facts
from course_lib.checks.probing.observations import Observation, error_report, run_probe
from course_lib.checks.probing.plain_values import to_plain

BUDGET = 1_300_000
NODE, CASE, LINE, CALL, TURN_OF_A_COMPREHENSION = 2, 500, 15, 80, 2  # the work of each
LONGEST_RUN = 400_000


@dataclass(frozen=True)
class TrialRun:
    facts: Facts
    is_right: bool
    work: int
    endless: bool = False

    @property
    def work_limit(self) -> int:
        """The work that an edited version may do on the same case."""
        return max(5 * self.work, LONGEST_RUN // 10 * (ERROR in self.facts))


Run = Callable[..., TrialRun]  # (the number of a case, the work allowed) -> what happened


class _OutOfWork(BaseException):
    """Stops a run that may never end."""


class Trials:
    def __init__(self, program: Program, exercise: Exercise, expected: Sequence[Facts]) -> None:
        self.program, self.exercise, self._expected = program, exercise, expected
        self._size = sum(1 for _ in ast.walk(program.tree))
        self._work = 0

    @property
    def is_spent(self) -> bool:
        return self._work > BUDGET

    def build(self) -> Run:
        """Compiles the program as it now stands, and returns a function that runs it on a case."""
        self._work += NODE * self._size
        try:
            function, home = self.program.build(self.program.tree)
        except Exception as error:
            failure = TrialRun({ERROR: repr(error)}, False, 0)
            return lambda *_: failure
        return lambda case, work_limit=LONGEST_RUN: self._run(function, home, case, work_limit)

    def on_every_case(self) -> list[TrialRun]:
        return list(map(self.build(), range(len(self._expected))))

    def behave_like(self, outcomes: Sequence[TrialRun], others: Sequence[Facts]) -> bool:
        return all(self._agree(outcome.facts, others[n], n) for n, outcome in enumerate(outcomes))

    def _agree(self, got: Facts, others: Facts, number: int) -> bool:
        case = self.exercise.public_cases[number]
        return all(agree(got, others, f, case) for f in tested_facts(self.exercise, case))

    def _run(
        self, function: Callable, home: dict[str, Any], number: int, work_limit: int
    ) -> TrialRun:
        case, start = self.exercise.public_cases[number], self._work
        self._work += CASE
        try:
            with self._metered(home, min(self._work + work_limit, 2 * BUDGET)):
                observed = run_probe(self.exercise, function, case)
            observation: Observation = {"observed": to_plain(observed)}
        except _OutOfWork:
            return TrialRun({ERROR: "no end"}, False, work_limit, endless=True)
        except (Exception, SystemExit) as error:
            observation = {"error": error_report(error, {})}
        got = facts_of(self.exercise, case, observation)
        return TrialRun(got, self._agree(got, self._expected[number], number), self._work - start)

    @contextmanager
    def _metered(self, home: dict[str, Any], limit: int) -> Iterator[None]:
        """Counts the work of the code whose globals are `home`, and stops it at the limit."""

        def on_line(frame: FrameType, *_: Any) -> Callable:
            self._work += TURN_OF_A_COMPREHENSION if frame.f_code.co_name[0] == "<" else LINE
            if self._work > limit:
                raise _OutOfWork
            return on_line

        def on_call(frame: FrameType, *_: Any) -> Callable | None:
            if frame.f_globals is home:
                return on_line
            self._work += CALL * (frame.f_back is not None and frame.f_back.f_globals is home)
            return None

        debugger = sys.gettrace()
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(debugger)
