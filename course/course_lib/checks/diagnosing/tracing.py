"""Running a program with every expression watched, to see where its values go wrong."""

import ast
import copy
import numbers
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib.checks.diagnosing.program import EDITED, Program
from course_lib.checks.probing.exercise import Case, Exercise
from course_lib.checks.probing.observations import run_probe
from course_lib.checks.probing.plain_values import describe, shortened

WATCHED_TURNS = 30  # of one expression in a loop
UNWATCHED = (ast.Constant, ast.Starred, ast.Slice, ast.JoinedStr, ast.FormattedValue)

FLOATS, INTEGERS, MASK = "float tensor", "integer tensor", "boolean tensor"
FLOAT, INT, BOOL = "float", "int", "bool"


def sort_of(value: Any) -> str:
    """A value's type, as far as it decides which edits make sense."""
    if isinstance(value, Tensor | np.ndarray):
        sorts = {"bool": MASK, "int": INTEGERS, "float": FLOATS, "complex": FLOATS}
        return next((sort for word, sort in sorts.items() if word in str(value.dtype)), "array")
    for base, sort in ((bool | np.bool_, BOOL), (numbers.Integral, INT), (numbers.Real, FLOAT)):
        if isinstance(value, base):
            return sort
    return "list" if type(value) is tuple else type(value).__name__


@dataclass
class Trace:
    """What one case showed. The nodes are those of the program's tree."""

    values: dict[ast.AST, Any] = field(default_factory=dict)  # the latest of each expression
    failed: ast.AST | None = None  # raised the error
    changed_argument: ast.AST | None = None
    first_not_finite: ast.AST | None = None

    def operands(self, node: ast.AST) -> list[tuple[ast.AST, str]]:
        """The variables and expressions that a node was working on."""
        parts = (part for part in _parts(node) if part in self.values and names_in(part))
        return [(part, _described(self.values[part])) for part in parts]


def _described(value: Any) -> str:
    if isinstance(value, dict) and value:
        return f"a dict with the keys {shortened(', '.join(map(repr, value)), 80)}"
    return describe(value)


def trace(program: Program, exercise: Exercise, case: Case) -> Trace:
    watcher = _Watcher(list(ast.walk(program.tree)))
    try:
        function, _ = program.build(_watched(program.tree), _watch=watcher.see)
        run_probe(exercise, watcher.around(function), case)
    except (Exception, SystemExit) as error:
        steps = traceback.walk_tb(error.__traceback__)
        if own := [line for frame, line in steps if frame.f_code.co_filename == EDITED]:
            failed = watcher.nodes[own[-1] - 1]
            # Unpacking runs a lazy value, whose error is then reported at the names on the left.
            assignments = (n for n in watcher.nodes if failed in getattr(n, "targets", ()))
            watcher.trace.failed = next(assignments, failed)
    return watcher.trace


class _Watcher:
    def __init__(self, nodes: list[ast.AST]) -> None:
        self.nodes, self.trace, self._turns = nodes, Trace(), [0] * len(nodes)
        self._arguments: list[tuple[Tensor, int]] = []
        self._done = False

    def around(self, function: Callable) -> Callable:
        """Wraps the function, so that only the first of a probe's calls is traced."""

        def watched(*arguments: Any, **options: Any) -> Any:
            self._arguments = [(tensor, tensor._version) for tensor in _tensors(arguments)]
            result = function(*arguments, **options)
            self._done = True
            return result

        return function if isinstance(function, type) else watched  # a class has many calls

    def see(self, number: int, value: Any = None) -> Any:
        node, trace = self.nodes[number], self.trace
        self._turns[number] += 1
        if self._turns[number] > (1 if self._done else WATCHED_TURNS):
            return value
        parts = [trace.values[part] for part in _parts(node) if part in trace.values]
        if any(tensor._version != version for tensor, version in self._arguments):
            trace.changed_argument = trace.changed_argument or node
        if (
            not trace.first_not_finite
            and _has_blown_up(value)
            and set(map(sort_of, parts)) - {"module"}
        ):
            trace.first_not_finite = None if any(map(_has_blown_up, parts)) else node
        trace.values[node] = value
        return value


def names_in(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def called(node: ast.AST) -> str:
    """The name of the function, method or attribute."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _parts(node: ast.AST) -> list[ast.AST]:
    parts: list[ast.AST]
    match node:
        case ast.Call(func, arguments, keywords):
            receiver = [func.value] if isinstance(func, ast.Attribute) else []
            parts = [*receiver, *arguments, *(keyword.value for keyword in keywords)]
        case ast.Subscript(value, index):
            parts = [value, index]
        case _:
            parts = list(ast.iter_child_nodes(node))
    return [x for part in parts for x in (part.elts if isinstance(part, ast.Tuple) else [part])]


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor) and not value.is_inference():
        yield value
    elif isinstance(value, list | tuple):
        for item in value[:WATCHED_TURNS]:
            yield from _tensors(item)


def _has_blown_up(value: Any) -> bool:
    """Whether a value holds NaN or plus infinity. Minus infinity is fine: masks are made of it."""
    return sort_of(value) in (FLOATS, FLOAT) and bool(
        torch.as_tensor((value != value) | (value == float("inf"))).any()
    )


def _watched(tree: ast.Module) -> ast.Module:
    """A copy that reports to `_watch`. A node's line is its number, so a traceback names it."""
    twin = copy.deepcopy(tree)
    for number, node in enumerate(ast.walk(twin), 1):
        vars(node).update(lineno=number, end_lineno=number, col_offset=0, end_col_offset=0)
    for node in ast.walk(twin):
        if isinstance(node, ast.Call):  # a failing method call is reported at its name
            vars(node.func).update(lineno=node.lineno, end_lineno=node.lineno, is_callee=True)
    return ast.fix_missing_locations(_AddWatches().visit(twin))


class _AddWatches(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.pattern | ast.JoinedStr):
            return node
        node = self.generic_visit(node)
        if isinstance(node, ast.AugAssign | ast.Assign):
            target = node.target if isinstance(node, ast.AugAssign) else node.targets[0]
            value = [ast.Name(target.id, ast.Load())] if isinstance(target, ast.Name) else []
            return [node, ast.copy_location(ast.Expr(_watch(node, *value)), node)]
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, ast.expr) and is_read and not isinstance(node, UNWATCHED):
            return node if hasattr(node, "is_callee") else _watch(node, node)
        return node


def _watch(node: Any, *value: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name("_watch", ast.Load()), [ast.Constant(node.lineno - 1), *value], [])
    return ast.copy_location(call, node)
