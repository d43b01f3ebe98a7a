"""Rules that propose edits to one statement, or to its place."""

import ast
from typing import Any

from course_lib.checks.diagnosing.edits import Edit, EditContext, altered, filled
from course_lib.checks.diagnosing.expression_edits import OPERATORS, TENSORS, Edits, swaps
from course_lib.checks.diagnosing.tracing import called, names_in

BLOCKS = (ast.For, ast.While, ast.If, ast.With)


def lost_results(context: EditContext, node: Any) -> Edits:
    match node:
        case ast.Expr(ast.Call(func, arguments) as call):
            for source in (getattr(func, "value", None), *arguments[:1]):
                if isinstance(source, ast.Name) and context.sort(source) in TENSORS:
                    yield context.replace("discarded", node, filled(f"{source.id} = _", call))
        case ast.FunctionDef(body=[*_, last] as body) if not isinstance(last, ast.Return):
            if isinstance(last, ast.Expr):
                yield context.replace("no_return", last, filled("return _", last.value), node)
            names = context.variables(last)[::-1][:6]
            for value in (*names, *(f"{a}, {b}" for a in names[:3] for b in names[:3] if a != b)):
                ending = filled(f"return {value}", node)
                yield Edit("no_return", node, [(node, "body", [*body, ending])])


def assignments(context: EditContext, node: Any) -> Edits:
    in_loop = any(isinstance(a, ast.For | ast.While) for a in context.ancestors(node))
    match node:
        case ast.AugAssign(target, op, value):
            if isinstance(target, ast.Name):
                new = ast.copy_location(ast.BinOp(filled(target.id, value), op, value), node)
                yield context.replace("in_place", node, filled(f"{target.id} = _", new))
            for other in OPERATORS.get(type(op), []):
                yield context.replace("operator", node, altered(node, op=other()))
        case ast.Assign([ast.Tuple(names) as target]):
            for changed in swaps(names):
                yield context.replace("order", target, altered(target, elts=changed))
        case ast.Assign([target], value) if in_loop and not names_in(target) <= names_in(value):
            yield context.replace("overwritten", node, filled(f"{ast.unparse(target)} += _", value))
        case ast.Return(ast.Call() as error) | ast.Expr(error) if called(error).endswith("Error"):
            yield context.replace("not_raised", node, filled("raise _", error))
        case ast.Break():
            yield context.replace("early_exit", node, filled("continue", node))
        case ast.Raise() | ast.Assert():
            test = f"if not ({ast.unparse(node.test)}): " if isinstance(node, ast.Assert) else ""
            yield context.replace("error_type", node, filled(f"{test}raise ValueError", node))
        case ast.FunctionDef() if context.trace.changed_argument:
            for name in context.parameters(node.body[0]):
                body = [filled(f"{name} = {name}.clone()", node), *node.body]
                yield Edit("in_place", context.trace.changed_argument, [(node, "body", body)])


def removed_statements(context: EditContext, node: Any) -> Edits:
    match node:
        case ast.FunctionDef(decorator_list=[first, *others]):
            yield Edit("extra_statement", first, [(node, "decorator_list", others)])
        case ast.FunctionDef() | ast.ClassDef():
            return
        case ast.With(body=body):
            yield Edit("extra_statement", node, [context.put(node, *body)])
        case _:
            yield context.replace("extra_statement", node, filled("pass", node))


def moves(context: EditContext, node: Any) -> Edits:
    """Moves a statement within its block, out of a loop or an `if`, or into the one beside it."""
    parent = context.parents[node]
    if isinstance(parent, ast.Module | ast.ClassDef):
        return
    _, field, rest = context.put(node)
    place = getattr(parent, field).index(node)
    if isinstance(parent, BLOCKS):
        taken_out = parent, field, rest or [filled("pass", node)]
        yield Edit("indentation", node, [taken_out, context.put(parent, parent, node)])
        yield Edit("position", node, [taken_out, context.put(parent, node, parent)])
    for other, block in enumerate(rest):
        if isinstance(block, BLOCKS):
            body = [*block.body, node] if other < place else [node, *block.body]
            slip = "indentation" if other == place - 1 else "position"
            yield Edit(slip, node, [(parent, field, rest), (block, "body", body)])
    for other in sorted(range(len(rest) + 1), key=lambda other: abs(other - place))[1:7]:
        yield Edit("position", node, [(parent, field, [*rest[:other], node, *rest[other:]])])
