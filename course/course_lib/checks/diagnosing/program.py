"""A copy of the student's function and its helpers that can be edited and run apart.

Each build has globals of its own, with copies of the data. Like the function itself, it only ever
runs in a process that is kept from the student's files.
"""

import __future__

import ast
import copy
import inspect
import linecache
import math
import re
import symtable
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

# Calls that only show something, or wait, are left out of the copy.
FOR_SHOW = re.compile(
    r"print|pprint|display|clear_output|get_ipython\(\).*|(plt|logging|warnings)\.\w+"
    r"|sys\.std(out|err)\.\w+|(time\.)?sleep"
)
EDITED = "<edited>"  # the file name of every build
MAX_COPIED = 100_000  # numbers in a global that is copied for each build


class NotEditable(Exception):
    """The source of the function, or of a helper, is not to be had."""


class Program:
    def __init__(
        self, name: str, function: Callable, namespace: dict[str, Any], stand_ins: Mapping
    ) -> None:
        self.name, self._function, self._namespace = name, function, namespace
        self.tree = ast.Module([], [])
        self.cells: dict[ast.AST, list[str]] = {}  # for each node of the student's, its cell
        self._shared: dict[str, Any] = dict(stand_ins)
        self.data: dict[str, Any] = {}  # the notebook's variables that it reads
        self._found: set[tuple[str, int]] = set()
        self._include(function)
        if not self.tree.body:
            raise NotEditable

    def build(self, tree: ast.Module, **extras: Any) -> tuple[Callable, dict[str, Any]]:
        """The function that `tree` defines, and its globals."""
        home: dict[str, Any] = {"__name__": "__main__", "print": lambda *_, **__: None}
        home |= self._shared | copy.deepcopy(self.data) | {"_torch": torch, "_math": math} | extras
        exec(compile(tree, EDITED, "exec", __future__.annotations.compiler_flag), home)
        return home.get(self.name) or home[self._function.__name__], home

    def line(self, node: Any) -> str:
        return self.cells[node][node.lineno - 1].strip()

    def quote(self, node: Any) -> str:
        """The node as the student typed it; of a block, the first line."""
        if isinstance(getattr(node, "body", None), list):
            return self.line(node).removesuffix(":")
        text = ast.get_source_segment("".join(self.cells[node]), node) or self.line(node)
        return " ".join(text.split())

    def surroundings(self, node: ast.AST) -> str:
        """The expression that a name or a constant stands in, if any."""
        if not isinstance(node, ast.Name | ast.Constant):
            return ""
        wholes = (ast.BinOp, ast.Call, ast.Compare, ast.Subscript)
        around = [w for w in self.cells if isinstance(w, wholes) and node in ast.walk(w)]
        return self.quote(around[-1]) if around else ""

    def _include(self, value: Any) -> bool:
        """Adds the statements that define a value. False if it is not the student's code."""
        functions = list(self._own_functions(value, set()))
        for function in functions:
            self._include_statement(function.__code__.co_filename, function.__code__.co_firstlineno)
        return bool(functions)

    def _own_functions(self, value: Any, seen: set[int]) -> Iterator[FunctionType]:
        if id(value) in seen or isinstance(value, ModuleType):
            return
        seen.add(id(value))
        parts = [inspect.getattr_static(value, "__wrapped__", None)]
        if isinstance(value, FunctionType) and value.__globals__ is self._namespace:
            yield value
            parts += inspect.getclosurevars(value).nonlocals.values()
        elif callable(value):
            kind = value if isinstance(value, type) else type(value)
            parts += [member for member in vars(kind).values() if isinstance(member, FunctionType)]
        for part in filter(callable, parts):
            yield from self._own_functions(part, seen)

    def _include_statement(self, filename: str, line: int) -> None:
        cell = linecache.getlines(filename)
        try:
            statements = ast.parse("".join(cell)).body
            statement = next(s for s in statements if line <= (s.end_lineno or 0))
        except (SyntaxError, StopIteration):
            raise NotEditable from None
        if (filename, statement.lineno) in self._found:
            return
        self._found.add((filename, statement.lineno))
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Assign):
            raise NotEditable
        _RemoveNoOps(statement).visit(statement)
        self.cells |= dict.fromkeys(ast.walk(statement), cell)
        for name in sorted(_global_names(statement)):
            self._include_global(name)
        self.tree.body.append(statement)

    def _include_global(self, name: str) -> None:
        if name in self._shared or name not in self._namespace:
            return
        value = self._namespace[name]
        if self._include(value):
            if getattr(value, "__name__", None) != name:
                self.data[name] = value
        elif _size(value) <= MAX_COPIED:
            self.data[name] = value
        else:
            self._shared[name] = value


class _RemoveNoOps(ast.NodeTransformer):
    """Takes out what changes no result, so that it changes no diagnosis either."""

    def __init__(self, statement: ast.stmt) -> None:
        shown = {part for node in ast.walk(statement) if _is_dress(node) for part in ast.walk(node)}
        parts = (node for node in ast.walk(statement) if node not in shown)
        self.names_read = {node.id for node in parts if isinstance(node, ast.Name)}

    def visit(self, node: Any) -> Any:
        if _is_dress(node):
            return None
        had_body = bool(getattr(node, "body", None))
        match node := self.generic_visit(node):
            case ast.Import(names) | ast.ImportFrom(names=names):
                bound = {(alias.asname or alias.name).partition(".")[0] for alias in names}
                return node if bound & self.names_read else None
            case ast.If(body=[], orelse=[]) | ast.For(body=[], orelse=[]):
                return None
            case ast.arg():
                node.annotation = None
            case ast.FunctionDef():
                node.returns = None
            case ast.ExceptHandler(None | ast.Name("BaseException")):  # or it would catch a stop
                node.type = ast.copy_location(ast.Name("Exception", ast.Load()), node)
        if had_body and not node.body:
            node.body = [ast.copy_location(ast.Pass(), node)]
        return node


def _is_dress(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.Pass():
            return True
        case ast.Expr(ast.Call(function)):
            return bool(FOR_SHOW.fullmatch(ast.unparse(function)))
    return False


def _global_names(statement: ast.stmt) -> set[str]:
    def used(table: Any) -> set[str]:
        names = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        return names.union(*map(used, table.get_children()))

    return used(symtable.symtable(ast.unparse(statement), "<cell>", "exec"))


def _size(value: Any, depth: int = 0) -> float:
    """The size of a piece of plain data. Anything else counts as infinitely large."""
    if value is None or isinstance(value, int | float | str | torch.dtype | torch.device):
        return 1
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return math.prod(value.shape)
    if isinstance(value, torch.Generator):
        return 1
    if isinstance(value, torch.nn.Module):
        value = value.state_dict()
    if isinstance(value, list | tuple | set | frozenset | dict) and depth < 5:
        items = value.values() if isinstance(value, dict) else value
        return sum(100 + _size(item, depth + 1) for item in items)
    return math.inf
