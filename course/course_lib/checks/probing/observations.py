"""Running a probe so that no error escapes."""

import ast
import copy
import linecache
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from course_lib.checks.probing.exercise import Case, Exercise
from course_lib.checks.probing.isolation import global_seed
from course_lib.checks.probing.plain_values import shortened, to_plain

MAX_MESSAGE = 300
Observation = dict[str, Any]  # {"observed": ...} or {"error": ...}, as plain values


def observe(
    exercise: Exercise, function: Callable, home: dict[str, Any], case: Case
) -> Observation:
    """Runs the probe on one case, and notes what it saw or its error. `home` is the globals."""
    try:
        return {"observed": to_plain(run_probe(exercise, function, case))}
    except (Exception, SystemExit) as error:
        return {"error": error_report(error, home)}


def ran_out_of_memory(observation: Observation) -> bool:
    error = observation.get("error", {})
    return says_out_of_memory(f"{error.get('type')}: {error.get('message')}")


def says_out_of_memory(error: str) -> bool:
    """Whether an error's text says that memory ran out. torch has no error type for that."""
    return "MemoryError" in error or "can't allocate memory" in error


def run_probe(exercise: Exercise, function: Callable, case: Case) -> dict[str, Any]:
    with global_seed(0), torch.enable_grad():  # the same code gets the same mark every time
        return exercise.probe(function, **copied(case.inputs))


def copied(value: Any) -> Any:
    """A deep copy. On tensors and plain values it is several times faster than `deepcopy`."""
    if type(value) in (int, float, str):
        return value
    if isinstance(value, torch.Tensor):
        return value.clone()
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    return copy.deepcopy(value)


def error_report(error: BaseException, home: dict[str, Any]) -> dict[str, str]:
    """The error, and the last line of the student's own code that led to it."""
    report = {"type": type(error).__name__, "message": shortened(str(error), MAX_MESSAGE)}
    if not (own := own_lines(error, home)):
        return report | {"line": "", "stub": ""}
    frame, line = own[-1]
    is_todo = isinstance(error, NotImplementedError) and _runs_a_stub(frame)
    stub = frame.f_code.co_qualname.partition(".")[0] if is_todo else ""
    return report | {"line": shortened(line, MAX_MESSAGE), "stub": stub}


def own_lines(error: BaseException, home: dict[str, Any]) -> list[tuple[FrameType, str]]:
    """The steps of the traceback that stand in the notebook, outermost first."""
    return [
        (frame, linecache.getline(frame.f_code.co_filename, number).strip())
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is home
    ]


def is_stub(node: ast.AST) -> bool:
    """Whether this function holds nothing but strings or `...`, and the TODO's raise.

    A class is a stub if all of its methods are.
    """
    if isinstance(node, ast.ClassDef):
        methods = [part for part in node.body if isinstance(part, ast.FunctionDef)]
        return bool(methods) and all(map(is_stub, methods))
    if not isinstance(node, ast.FunctionDef):
        return False
    *before, last = (ast.unparse(statement) for statement in node.body)
    idle = all(line.startswith(("'", '"', "...", "super().__init__(")) for line in before)
    return idle and last.startswith("raise NotImplementedError")


def _runs_a_stub(frame: FrameType) -> bool:
    code = frame.f_code
    try:
        cell = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        cell = ast.parse("")
    for node in ast.walk(cell):
        if isinstance(node, ast.FunctionDef) and frame.f_lineno == node.body[-1].lineno:
            return is_stub(node)
    return not cell.body and code.co_names == ("NotImplementedError",)
