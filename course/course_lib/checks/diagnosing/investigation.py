"""The tasks that look inside a wrong answer, and the checked form of what they send back."""

import ast
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from course_lib.checks.diagnosing.program import Program
from course_lib.checks.diagnosing.repair import find_repair
from course_lib.checks.diagnosing.steps import UNKNOWN, effort_of
from course_lib.checks.diagnosing.tracing import names_in, trace
from course_lib.checks.diagnosing.trials import Trials
from course_lib.checks.judging.recording import Recording
from course_lib.checks.probing.exercise import Case, Exercise, Facts
from course_lib.checks.probing.isolation import usual_settings
from course_lib.checks.probing.observations import MAX_MESSAGE, Observation, observe
from course_lib.checks.probing.plain_values import shortened
from course_lib.checks.probing.probe_file import exercise_from
from course_lib.checks.probing.tasks import Runner, Stopped, checked_observations

MAX_PLACES = 60
TEXT_LIMITS = {"finding": 20, "code": 70, "within": 70, "line": MAX_MESSAGE, "detail": 200}


@dataclass(frozen=True)
class CodeLocation:
    """A piece of the student's code, and what was found there."""

    finding: str
    code: str
    number: int
    line: str
    detail: str = ""
    within: str = ""  # for a name or a number, which could be anywhere in its line


@dataclass(frozen=True)
class Findings:
    places: list[CodeLocation] = field(default_factory=list)
    repaired: str = ""  # the source of a version that passes. It is never shown.
    effort: str = UNKNOWN

    def all(self, finding: str) -> list[CodeLocation]:
        return [place for place in self.places if place.finding == finding]

    def first(self, finding: str) -> CodeLocation | None:
        return next(iter(self.all(finding)), None)


@dataclass(frozen=True)
class Investigate:
    """Searches for a repair, and traces the cases that show an error, a NaN and so on."""

    name: str
    probe: str
    recording: Recording
    got: Sequence[Facts]  # what the function showed on the public cases
    traced: Sequence[int]

    def __call__(self, function: Callable, namespace: dict[str, Any]) -> dict[str, Any]:
        exercise = exercise_from(self.probe)
        with usual_settings(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            findings, effort = Findings(), UNKNOWN
            with suppress(Exception):  # code that cannot be taken apart still gets a counterexample
                program = Program(self.name, function, namespace, exercise.stand_ins)
                effort = effort_of(program.tree, self.recording.steps)
                findings = self._findings(program, exercise)
        return asdict(findings) | {"effort": effort}

    def _findings(self, program: Program, exercise: Exercise) -> Findings:
        def place(finding: str, node: Any, detail: str = "") -> CodeLocation:
            code, line = program.quote(node), program.line(node)
            return CodeLocation(
                finding, code, node.lineno, line, detail, program.surroundings(node)
            )

        trials = Trials(program, exercise, self.recording.expected)
        baseline = trials.on_every_case()
        if not trials.behave_like(baseline, self.got):
            return Findings()  # the copy is not faithful, so nothing said of it need be true
        places = [place("unused", argument) for argument in _unused(program.tree, self.name)]
        for number in self.traced:
            seen = trace(program, exercise, exercise.public_cases[number])
            nodes = {"changed": seen.changed_argument, "not finite": seen.first_not_finite}
            places += [place(finding, node) for finding, node in nodes.items() if node]
            if seen.failed and not any(found.finding == "error" for found in places):
                places.append(place("error", seen.failed))
                places += [place("operand", *operand) for operand in seen.operands(seen.failed)]
        if not (edit := find_repair(trials, baseline, self.recording.constants)):
            return Findings(places)
        places.insert(0, place("edit", edit.blamed, edit.slip))
        with edit.applied():
            return Findings(places, ast.unparse(program.tree))

    def run(self, runner: Runner) -> Findings:
        """Runs the task. If it finds nothing, the student loses only the diagnosis."""
        try:
            match runner(self):
                case {"places": list(places), "repaired": str(repaired), "effort": str(effort)}:
                    return Findings(list(map(_checked, places[:MAX_PLACES])), repaired, effort)
        except Stopped:
            pass
        return Findings()


@dataclass(frozen=True)
class ObserveRepaired:
    """A task that observes the repaired version of the function, as `Observe` does the original."""

    name: str
    probe: str
    source: str
    cases: Sequence[Case]

    def __call__(self, function: Callable, namespace: dict[str, Any]) -> list[Observation]:
        exercise = exercise_from(self.probe)
        with usual_settings():
            try:
                program = Program(self.name, function, namespace, exercise.stand_ins)
                repaired, home = program.build(ast.parse(self.source))
            except Exception:
                return []
            return [observe(exercise, repaired, home, case) for case in self.cases]

    def run(self, runner: Runner) -> list[Observation] | None:
        try:
            return checked_observations(runner(self), len(self.cases))
        except Stopped:
            return None


def _unused(tree: ast.Module, name: str) -> list[ast.arg]:
    match [node for node in tree.body if getattr(node, "name", "") == name]:
        case [ast.FunctionDef() as function] if "locals" not in names_in(function):
            return [arg for arg in function.args.args if arg.arg not in names_in(function)]
    return []


def _checked(sent: Any) -> CodeLocation:
    match sent:
        case {"number": int(number), **texts} if texts.keys() == TEXT_LIMITS.keys():
            cut = {key: shortened(str(texts[key]), limit) for key, limit in TEXT_LIMITS.items()}
            return CodeLocation(number=number, **cut)
    raise Stopped
