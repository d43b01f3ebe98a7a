"""A small change to a program, and what the rules that propose changes need to know."""

import ast
import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from course_lib.checks.diagnosing.program import Program
from course_lib.checks.diagnosing.tracing import Trace, names_in, sort_of

Change = tuple[ast.AST, str, Any]  # a node, one of its fields, and the field's new value
UNKNOWN = "unknown"  # the sort of an expression that an error kept from finishing


@dataclass(frozen=True)
class Edit:
    slip: str  # the kind of slip that it would mend, a key of slips.SLIPS
    blamed: ast.AST  # the student's code to point at
    changes: Sequence[Change]

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        before = [(node, name, getattr(node, name)) for node, name, _ in self.changes]
        for change in self.changes:
            setattr(*change)
        try:
            yield
        finally:
            for change in reversed(before):
                setattr(*change)


def together(edits: Sequence[Edit]) -> Edit:
    """Joins similar edits into one. Some may replace different items of the same list."""
    values: dict[tuple[ast.AST, str], Any] = {}
    for node, name, value in (change for edit in edits for change in edit.changes):
        if isinstance(value, list) and (node, name) in values:
            items = zip(getattr(node, name), values[node, name], value, strict=True)
            value = [earlier if new is old else new for old, earlier, new in items]
        values[node, name] = value
    return replace(edits[0], changes=[(*place, value) for place, value in values.items()])


class EditContext:
    """A program as one failing case ran it."""

    def __init__(self, program: Program, trace: Trace, constants: Sequence[object]) -> None:
        self.trace = trace
        self.constants = constants  # numbers and strings that the contract names
        everything = list(ast.walk(program.tree))
        self.parents = {child: node for node in everything for child in ast.iter_child_nodes(node)}
        own = [node for node in everything if node in program.cells]
        self.globals = program.data.keys()
        self.names_read = names_in(program.tree)
        self.statements = [node for node in own if isinstance(node, ast.stmt)]
        self._unfinished = {trace.failed, *self.ancestors(trace.failed)}
        self.expressions = [n for n in own if isinstance(n, ast.expr) and self._matters(n)]
        self._sorts = {n.id: self.sort(n) for n in trace.values if isinstance(n, ast.Name)}

    def _matters(self, node: ast.expr) -> bool:
        """Whether an edit here could help.

        Code that did not run, or only words a message, cannot.
        """
        for ancestor in self.ancestors(node):
            match ancestor:
                case ast.Raise() | ast.JoinedStr():
                    return False
        parent = self.parents[node]
        if isinstance(node, ast.Constant | ast.Slice | ast.Starred):
            while isinstance(parent, ast.keyword | ast.Slice):
                parent = self.parents[parent]
            ran = parent in self.trace.values or parent in self._unfinished
            return ran or not isinstance(parent, ast.expr | ast.Expr)
        return node in self.trace.values or node in self._unfinished

    def ancestors(self, node: ast.AST | None) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def sort(self, node: ast.AST) -> str:
        if isinstance(node, ast.Constant):
            return sort_of(node.value)
        return sort_of(self.trace.values[node]) if node in self.trace.values else UNKNOWN

    def parameters(self, node: ast.AST) -> list[str]:
        functions = (f for f in self.ancestors(node) if isinstance(f, ast.FunctionDef | ast.Lambda))
        return [argument.arg for f in functions for argument in f.args.args]

    def variables(self, node: ast.AST, *sorts: str) -> list[str]:
        """The variables that could stand here: those of these types, and those of no known type."""
        ancestors = list(self.ancestors(node))
        function = next((f for f in reversed(ancestors) if isinstance(f, ast.FunctionDef)), node)
        stored = (n for n in ast.walk(function) if isinstance(getattr(n, "ctx", None), ast.Store))
        names = [*self.parameters(node), *(n.id for n in stored if isinstance(n, ast.Name))]
        return [
            name
            for name in dict.fromkeys(names)
            if (not sorts or self._sorts.get(name, sorts[0]) in sorts)
            and name not in self._accumulators(ancestors)
        ]

    @staticmethod
    def _accumulators(ancestors: list[ast.AST]) -> set[str]:
        """The variables that a loop builds up.

        Using one of them once more could make it explode.
        """
        if not any(isinstance(node, ast.For | ast.While) for node in ancestors):
            return set()
        match next(node for node in ancestors if isinstance(node, ast.stmt)):
            case ast.Assign([grown]) | ast.AugAssign(grown):
                return names_in(grown)
            case ast.Expr(ast.Call(ast.Attribute(grown))):
                return names_in(grown)
        return set()

    def put(self, old: ast.AST, *new: ast.AST) -> Change:
        """The change that puts these nodes in the place of that one."""
        parent = self.parents[old]
        for name, value in ast.iter_fields(parent):
            if value is old:
                return parent, name, new[0]
            if isinstance(value, list) and old in value:
                place = value.index(old)
                return parent, name, [*value[:place], *new, *value[place + 1 :]]
        raise AssertionError("a node is always in its parent")

    def replace(self, slip: str, old: ast.AST, new: ast.AST, blamed: ast.AST | None = None) -> Edit:
        return Edit(slip, blamed or old, [self.put(old, new)])

    def rewrite(
        self, slip: str, old: ast.AST, template: str, blamed: ast.AST | None = None
    ) -> Edit:
        return self.replace(slip, old, filled(template, old), blamed)

    def around(self, node: ast.AST) -> ast.AST:
        """The expression to quote for a node, since a number or a name alone is hard to find."""
        for ancestor in self.ancestors(node):
            if isinstance(ancestor, ast.arguments):
                return node
            if not isinstance(ancestor, ast.UnaryOp | ast.Slice | ast.Tuple | ast.comprehension):
                return ancestor
        return node


def filled(template: str, node: ast.AST) -> Any:
    """The template's code, with the node in the place of `_`."""

    class Fill(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.AST:
            return node if name.id == "_" else name

    (statement,) = Fill().visit(ast.parse(template)).body
    wants_expression = isinstance(statement, ast.Expr) and isinstance(node, ast.expr)
    return statement.value if wants_expression else statement


def altered(node: Any, **fields: Any) -> Any:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin
