"""Grading a notebook's answers as a kernel would leave them. The grader and the checks share this.

An answer is the function that a run from top to bottom leaves in force. It is tried as it stood
at its last self-check, so that scratch code further down costs nothing. If that falls short, it is
tried as it stands at the end, so that a later fix counts. The best result stands.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from course_lib.checks.finding.cells import Failure, compile_cells, has_answer
from course_lib.checks.finding.dependencies import dependencies
from course_lib.checks.finding.jobs import (
    FindAnswers,
    Interrupted,
    Job,
    Supervisor,
    TryAnswer,
)
from course_lib.checks.finding.notebook_file import Cell
from course_lib.checks.finding.placeholders import PlaceholderUse
from course_lib.checks.finding.replay import Plan, Step
from course_lib.checks.judging.results import Result
from course_lib.checks.probing.exercise import ANSWER_SECONDS, Exercise
from course_lib.checks.probing.tasks import DISTURBED, Runner, Stopped, Task

# A statement that takes longer is set aside, and gets its full time only if an answer may need it.
QUICK_SECONDS = 0.5
# After this many have been set aside, only statements that bind names are still tried.
MAX_SET_ASIDE = 12
IN_MARKDOWN = (
    "It is written in a {} cell, which never runs. Select that cell, choose Code in the "
    "toolbar's list, and run it."
)
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError)


class Test(Protocol):
    """A self-check or a hidden test."""

    @property
    def name(self) -> str: ...
    @property
    def probe(self) -> str: ...
    @property
    def exercise(self) -> Exercise: ...
    def grade(self, runner: Runner) -> Result: ...


def grade_notebook(
    cells: Sequence[Cell],
    tests: Sequence[Test],
    supervisor: Supervisor,
    outlasted: dict[bytes, float] | None = None,
) -> dict[str, Result]:
    """Grades each test.

    `outlasted` remembers the time limits that slow statements have exceeded.
    """
    sources = [cell.source for cell in cells if cell.kind == "code"]
    notebook = _Notebook(sources, [test.name for test in tests], supervisor)
    notebook.outlasted = {} if outlasted is None else outlasted
    results = {}
    for test in tests:
        try:
            result = notebook.grade(test)
        except Stopped as stopped:
            result = Result(test.name, cause=f"The notebook's cells could not be run. {stopped}")
        results[test.name] = result or never_defined(test.name, cells)
    return results


def never_defined(name: str, cells: Sequence[Cell]) -> Result:
    """The result for a function that no cell of this notebook leaves defined."""
    kinds = {cell.kind for cell in cells if has_answer(name, cell.source)}
    if "code" in kinds:
        cause = "Running the cells does not define it. Is its `def` inside another block?"
        return Result(name, cause=cause)
    if kinds:
        return Result(name, cause=IN_MARKDOWN.format("Raw" if "raw" in kinds else "Markdown"))
    return Result(name, written=False)


def failed_cell(name: str, failure: Failure) -> Result:
    return Result(name, cause=f"Its cell fails to run. {failure.message}", line=failure.line)


@dataclass
class _CellRun:
    """What one way of running the cells showed."""

    plan: Plan
    defined_at: dict[str, Step]
    failures: dict[int, Failure]
    not_run: set[Step]


class _Notebook:
    def __init__(self, sources: Sequence[str], names: list[str], supervisor: Supervisor) -> None:
        self.sources, self.supervisor = sources, supervisor
        self.first_plan = Plan(compile_cells(sources), names, QUICK_SECONDS)
        self.steps = {
            (number, position): statement
            for number, cell in enumerate(self.first_plan.cells)
            for position, statement in enumerate(cell.statements)
        }
        self.cell_runs: list[_CellRun] = []
        self.outlasted: dict[bytes, float] = {}

    def grade(self, test: Test) -> Result | None:
        """Grades one exercise.

        Returns None if it is never defined, and no failing cell is to blame.
        """
        result, survey = self._best(test), self.cell_runs[0]
        after = survey.defined_at.get(test.name, (-1, 0))[0]
        failing = [cell for cell in sorted(survey.failures) if cell > after]
        blamed = [cell for cell in failing if has_answer(test.name, self.sources[cell])]
        if blamed and not result:
            return failed_cell(test.name, survey.failures[blamed[-1]])
        if blamed and result and after >= 0:
            result.notes.append(
                f"The last cell that defines {test.name} failed to run "
                f"({survey.failures[blamed[-1]].message}), so this is about the version before it."
            )
        return result

    def _best(self, test: Test) -> Result | None:
        name, best = test.name, None
        for cell_run in self._cell_runs():
            for until in self._steps_to_try_at(name, cell_run):
                result = self._try(test, cell_run.plan, until)
                if best is None or result.share > best.share:
                    best = result
                if result.passed or self._settled(test, cell_run):
                    return best
            if best is None and not any(has_answer(name, source) for source in self.sources):
                return None
        return best

    def _cell_runs(self) -> Iterator[_CellRun]:
        """Runs the cells quickly, then with time for slow statements, then past any errors."""
        cell_run = self._cell_run(0, self.first_plan)
        yield cell_run
        if slow := bool(cell_run.plan.set_aside):
            cell_run = self._cell_run(1, replace(self.first_plan, seconds=ANSWER_SECONDS))
            yield cell_run
        if cell_run.failures:
            yield self._cell_run(2 if slow else 1, replace(cell_run.plan, lenient=True))

    def _cell_run(self, number: int, plan: Plan) -> _CellRun:
        if number == len(self.cell_runs):
            plan, found = self._supervised(plan, FindAnswers)
            try:
                cell_run = _CellRun(
                    replace(plan, seconds=ANSWER_SECONDS),
                    {name: (int(a), int(b)) for name, (a, b) in found["defined_at"].items()},
                    {
                        cell: Failure(str(message), str(line))
                        for cell, message, line in found["failures"]
                        if cell in range(len(self.sources))
                    },
                    {(cell, position) for cell, position in found["not_run"]},
                )
            except _MALFORMED:
                raise Stopped(DISTURBED) from None
            self.cell_runs.append(cell_run)
        return self.cell_runs[number]

    def _supervised(self, plan: Plan, job: Callable[[Plan], Job]) -> tuple[Plan, Any]:
        """A statement that ends the process is set aside, and the job is run again without it."""
        known = (s for s in self.steps if self.outlasted.get(self.steps[s].code, 0) >= plan.seconds)
        plan = replace(plan, set_aside=plan.set_aside.union(known))
        for tries in range(1, 2 * MAX_SET_ASIDE):
            try:
                return plan, self.supervisor(job(plan))
            except Interrupted as interrupted:
                if interrupted.step is None or interrupted.step not in self.steps:
                    raise
                culprits = {interrupted.step}
                self.outlasted[self.steps[interrupted.step].code] = plan.seconds
            if tries == MAX_SET_ASIDE:
                culprits |= {step for step, s in self.steps.items() if s.kind == "other"}
            plan = replace(plan, set_aside=plan.set_aside | culprits)
        raise Stopped(f"More than {2 * MAX_SET_ASIDE} of their statements hang or crash.")

    def _steps_to_try_at(self, name: str, cell_run: _CellRun) -> list[Step | None]:
        if name not in cell_run.defined_at:
            return []
        start = cell_run.defined_at[name]
        later = [step for step in self.steps if step > start]
        checks = [step for step in later if name in self.steps[step].checks]
        own_cell = [step for step in later if step[0] == start[0]]
        first = (checks or own_cell or [start])[-1]
        return [first, None] if later and later[-1] > first else [first]

    def _settled(self, test: Test, cell_run: _CellRun) -> bool:
        """Whether the answer is the same function at any moment, and on any reading."""
        given = test.exercise.stand_ins
        needs = dependencies(test.name, list(self.steps.values()), given)
        definitions = [s for s in needs.statements if s.kind == "def" and test.name not in s.stores]
        helpers = [name for statement in definitions for name in statement.stores]
        skipped = {self.steps.get(step) for step in cell_run.not_run}
        return (
            needs.only_definitions
            and len(helpers) == len(set(helpers))
            and skipped.isdisjoint(needs.statements)
        )

    def _try(self, test: Test, plan: Plan, until: Step | None) -> Result:
        uses: list[list[PlaceholderUse]] = []

        def runner(task: Task) -> Any:
            job = partial(TryAnswer, until=until, name=test.name, probe=test.probe, task=task)
            found = self._supervised(plan, job)[1]
            try:
                uses.append(
                    [PlaceholderUse(*(str(text)[:300] for text in use)) for use in found["uses"]]
                )
                return found["result"]
            except _MALFORMED:
                raise Stopped(DISTURBED) from None

        try:
            result = test.grade(runner)
        except Stopped as stopped:
            return Result(test.name, cause=str(stopped))
        if result.passed or not uses[0]:  # only the first run, on public inputs, may be quoted
            return result
        complaints = {use.origin: use.complaint for use in reversed(uses[0])}
        cause = " ".join(reversed(complaints.values()))
        return Result(test.name, result.share, cause=cause, line=uses[0][0].line)
