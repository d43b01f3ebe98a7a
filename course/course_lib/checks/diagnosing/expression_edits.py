"""Rules that propose edits to one expression. They know slips in general, and no exercise."""

import ast
import difflib
import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from course_lib.checks.diagnosing.edits import UNKNOWN, Edit, EditContext, altered, filled
from course_lib.checks.diagnosing.tracing import (
    BOOL,
    FLOAT,
    FLOATS,
    INT,
    INTEGERS,
    MASK,
    called,
)

Edits = Iterator[Edit]
TENSORS, NUMBERS = (FLOATS, INTEGERS, MASK), (FLOAT, INT)

OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add, ast.Div],
    ast.Mult: [ast.Div, ast.Add, ast.MatMult],
    ast.Div: [ast.Mult, ast.FloorDiv, ast.Sub],
    ast.FloorDiv: [ast.Div, ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitXor: [ast.Pow],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
COMPARISONS: tuple[type, ...] = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
CONFUSABLE = (
    "mean sum; max min amax amin mean; max sum; any all; cos sin; tril triu; eval train; "
    "round int float; round floor ceil; Adam AdamW SGD; softmax log_softmax sigmoid; "
    "sqrt rsqrt; square abs; log log2 log10 exp; exp exp2; cat stack; view reshape; "
    "repeat expand repeat_interleave; zeros ones empty; zeros_like ones_like empty_like clone; "
    "cross_entropy nll_loss; clip_grad_norm_ clip_grad_value_; lt le gt ge eq ne; "
    "isnan isinf isfinite; logsumexp sum amax; append extend; index_add index_copy; "
    "index_add_ index_copy_; scatter scatter_add; scatter_ scatter_add_; float long bool; "
    "clamp_min clamp_max; maximum minimum; mean median; flatten squeeze"
)
REDUCTIONS = {"sum", "mean", "amax", "amin", "max", "min", "all", "any", "logsumexp", "norm"}
ALONG_AN_AXIS = REDUCTIONS | {"softmax", "log_softmax", "cat", "stack", "topk", "sort", "argsort"}
ALONG_AN_AXIS |= {"size", "unsqueeze", "squeeze", "transpose", "gather", "flatten", "normalize"}
ALONG_AN_AXIS |= {"unbind", "argmax", "cumsum", "index_add", "scatter"}
OPTIONS = {
    "sort argsort": ["descending=True"],
    "cross_entropy nll_loss CrossEntropyLoss": ["reduction='sum'"],
    "tril triu": ["diagonal=1"],
    "multinomial": ["replacement=True"],
    "index_put index_put_": ["accumulate=True"],
    "normalize": ["p=1"],
    "bincount": ["minlength={}"],
    "one_hot": ["num_classes={}"],
    "randint rand randperm multinomial": ["generator={}"],
    "AdamW Adam": ["lr={}", "weight_decay={}"],
    "scaled_dot_product_attention": ["is_causal=True"],
}
SIZES = ("len(_)", "_.numel()", "_.shape[-1]", "_.shape[-2]", "_.shape[1]")
MISSING_STEPS = {
    "conversion": {
        FLOATS: ["_.item()", "_.long()"],
        INTEGERS: ["_.float()", "_.item()"],
        MASK: ["_.float()"],
        FLOAT: ["round(_)"],
        INT: ["float(_)"],
        "list": ["_torch.stack(_)", "_torch.tensor(_)"],
        "str": ["_.encode()"],
        "generator": ["list(_)"],
        "method": ["_()"],
        "builtin_function_or_method": ["_()"],
        "max": ["_.values"],
    },
    "layout": {
        FLOATS: ["_.unsqueeze(-1)", "_.mT", "_.flatten()", "_.flatten(0, 1)", "_.squeeze(-1)"],
        INTEGERS: ["_.unsqueeze(-1)", "_.flatten()"],
        MASK: ["_.unsqueeze(-1)", "_.mT"],
    },
    "missing_step": {
        FLOATS: ["_ ** 0.5", "_ ** 2", "_.exp()", "_.log()", "_.mean()", "_.sum()", "1 - _"]
        + ["_.softmax(-1)", "_.log_softmax(-1)", "_.clamp(min=1e-9)", "1 / _"],
        FLOAT: ["_ ** 0.5", "_math.exp(_)", "1 - _", "min(_, 1)", "1 / _"],
        INT: ["_ ** 0.5"],
    },
}


def axes(context: EditContext, node: Any) -> Edits:
    if _integer(node) is not None and _is_axis(context, node):
        blamed = next(a for a in context.ancestors(node) if isinstance(a, ast.Call | ast.Subscript))
        for axis in (-1, 0, 1, -2, 2):
            if axis != _integer(node):
                yield context.rewrite("axis", node, str(axis), blamed)
    if not isinstance(node, ast.Call) or called(node) not in ALONG_AN_AXIS:
        return
    if called(node) == "transpose":  # or swapping an axis with itself would pass for the repair
        yield from removals(context, node)
    if called(node) in REDUCTIONS:
        yield from _with_options(context, node, "keepdim", "keepdim=True")
        yield from _with_options(context, node, "no_axis", "dim=-1, keepdim=True")
    yield from _with_options(context, node, "no_axis", "dim=-1", "dim=0")


def _integer(node: ast.AST) -> int | None:
    match node:
        case ast.Constant(value) if type(value) is int:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
    return None


def _is_axis(context: EditContext, node: ast.AST) -> bool:
    match context.parents[node]:
        case ast.keyword("dim" | "axis") | ast.Subscript(ast.Attribute(attr="shape")):
            return True
        case ast.Call(ast.Attribute(attr=name)):
            return name in ALONG_AN_AXIS - {"topk"}
    return False


def _with_options(context: EditContext, call: ast.Call, slip: str, *options: str) -> Edits:
    for option in options:
        added = filled(f"f({option})", call).keywords
        if not {k.arg for k in added} & {k.arg for k in call.keywords}:
            yield context.replace(slip, call, altered(call, keywords=call.keywords + added))


def operators(context: EditContext, node: Any) -> Edits:
    match node:
        case ast.Compare(ops=ops):
            for place, op in enumerate(ops):
                for other in COMPARISONS:
                    if not isinstance(op, other):
                        changed = [*ops[:place], other(), *ops[place + 1 :]]
                        yield context.replace("comparison", node, altered(node, ops=changed))
        case ast.BinOp(op=op) | ast.BoolOp(op=op):
            slip = "logic" if isinstance(node, ast.BoolOp) else "operator"
            for other in OPERATORS.get(type(op), []):
                yield context.replace(slip, node, altered(node, op=other()))
        case ast.UnaryOp(op, operand):
            yield context.replace("sign" if isinstance(op, ast.USub) else "inverted", node, operand)


def functions(context: EditContext, node: Any) -> Edits:
    if not isinstance(node, ast.Call):
        return
    name, func = called(node), node.func
    groups = map(str.split, CONFUSABLE.split("; "))
    others = [other for group in groups if name in group for other in group if other != name]
    slip = "function"
    if node is context.trace.failed and isinstance(func, ast.Attribute):
        owner = context.trace.values.get(func.value)
        if not hasattr(owner, name):
            others, slip = difflib.get_close_matches(name, dir(owner)), "spelling"
    for other in dict.fromkeys(others):
        field = "attr" if isinstance(func, ast.Attribute) else "id"
        yield context.replace(slip, func, altered(func, **{field: other}), node)
    if name in ("int", "floor", "ceil", "tensor", "Tensor", "FloatTensor") and node.args:
        better = "round(_)" if name in ("int", "floor", "ceil") else "_torch.stack(_)"
        yield context.replace("function", node, filled(better, node.args[0]))
    if node is context.trace.failed and hasattr(math, name):
        yield context.replace("function", func, filled(f"_math.{name}", func), node)
    if name.endswith("_") and isinstance(func, ast.Attribute):
        yield context.replace("in_place", func, altered(func, attr=name[:-1]), node)


def order(context: EditContext, node: Any) -> Edits:
    match node:
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.MatMult() | ast.Pow(), right):
            yield context.replace("order", node, altered(node, left=right, right=left))
        case ast.Slice(lower, upper):
            yield context.replace(
                "slice", node, altered(node, lower=upper, upper=lower), context.around(node)
            )
            for fields in ({"lower": None}, {"upper": None}):
                yield context.replace("slice", node, altered(node, **fields), context.around(node))
        case ast.Call(args=items) | ast.Tuple(items) | ast.List(items):
            field = "args" if isinstance(node, ast.Call) else "elts"
            for changed in swaps(items):
                yield context.replace("order", node, altered(node, **{field: changed}))


def swaps(items: list[Any]) -> Iterator[list[Any]]:
    for first, second in combinations(range(min(len(items), 5)), 2):
        changed = list(items)
        changed[first], changed[second] = items[second], items[first]
        yield changed


def neglected_arguments(context: EditContext, node: Any) -> Edits:
    """Puts an argument that is never used in the place of something else."""
    for name in (name for name in context.parameters(node) if name not in context.names_read):
        if isinstance(node, ast.Name) and context.sort(node) in (*NUMBERS, *TENSORS, "Generator"):
            yield context.rewrite("variable", node, name)
        elif isinstance(node, ast.Constant) and context.sort(node) in NUMBERS:
            yield context.rewrite("fixed_number", node, name)


def variables(context: EditContext, node: Any) -> Edits:
    sort = context.sort(node)
    if isinstance(node, ast.Name) and sort != "module":
        sorts = () if sort == UNKNOWN else NUMBERS if sort in NUMBERS else (sort,)
        for name in context.variables(node, *sorts):
            if name != node.id:
                yield context.rewrite("variable", node, name)


def sizes(context: EditContext, node: Any) -> Edits:
    match node:
        case (
            ast.Call(ast.Name("len"), [whole])
            | ast.Call(ast.Attribute(whole, "numel" | "size"))
            | ast.Subscript(ast.Attribute(whole, "shape"))
        ) if context.sort(whole) in TENSORS:
            for size in SIZES:
                yield context.replace("size", node, filled(size, whole))


def constants(context: EditContext, node: Any) -> Edits:
    is_global = isinstance(node, ast.Name) and node.id in context.globals
    if not (isinstance(node, ast.Constant) or is_global):
        return
    value = node.value if isinstance(node, ast.Constant) else context.trace.values.get(node)
    others: list[Any] = []
    if isinstance(value, bool):
        yield context.rewrite("option", node, str(not value), context.around(node))
    elif isinstance(value, str):
        others = [c for c in (*context.constants, "sum", "mean", "utf-8") if isinstance(c, str)]
    elif isinstance(value, int | float):
        others = [value + 1, value - 1] if isinstance(value, int) else [1e-9, 1e30]
        others += [c for c in (*context.constants, 0, 1, 2) if not isinstance(c, str)]
    for other in dict.fromkeys(others):
        if other != value:
            yield context.rewrite(
                "string" if isinstance(value, str) else "number", node, repr(other)
            )


def removals(context: EditContext, node: Any) -> Edits:
    match node:
        case ast.Call(func, arguments, keywords):
            for dropped in keywords:
                kept = [keyword for keyword in keywords if keyword is not dropped]
                yield context.replace("option", node, altered(node, keywords=kept), dropped)
            is_method = isinstance(func, ast.Attribute) and context.sort(func.value) != "module"
            for inner in [func.value] if is_method else arguments[:2]:  # type: ignore[attr-defined]
                yield context.replace("extra_call", node, inner)
            if is_method and arguments:
                yield context.replace("option", node, altered(node, args=arguments[:-1]))
        case ast.BinOp(left, _, right):
            yield context.replace("extra_term", node, left, right)
            yield context.replace("extra_term", node, right, left)
        case ast.Subscript(value) | ast.Attribute(value, "T" | "mT" | "data"):
            yield context.replace("extra_selection", node, value)
            if called(node) == "T":
                yield context.replace("layout", node, altered(node, attr="mT"))


def options(context: EditContext, node: Any) -> Edits:
    if isinstance(node, ast.Call):
        wanted = [o for names in OPTIONS if called(node) in names.split() for o in OPTIONS[names]]
        values = context.variables(node, *NUMBERS, "Generator")
        values += [f"{name}.shape[-1]" for name in context.parameters(node)]
        written = dict.fromkeys(option.format(value) for option in wanted for value in values)
        yield from _with_options(context, node, "missing_option", *written)


def grouping(context: EditContext, node: Any) -> Edits:
    """Moves the brackets of an expression."""
    match node:
        case ast.BinOp(ast.BinOp() as inner, _, right):
            regrouped = altered(inner, right=altered(node, left=inner.right))
            yield context.replace("brackets", node, regrouped)
        case ast.BinOp(ast.Call(args=[argument]) as call, _, right):
            moved_in = altered(call, args=[altered(node, left=argument, right=right)])
            yield context.replace("brackets", node, moved_in)
        case ast.Call(args=[ast.BinOp() as inner]):
            moved_out = altered(inner, left=altered(node, args=[inner.left]))
            yield context.replace("brackets", node, moved_out)
    if isinstance(node, ast.BinOp) and isinstance(node.right, ast.BinOp):
        regrouped = altered(node.right, left=altered(node, right=node.right.left))
        yield context.replace("brackets", node, regrouped)


def signs_and_ones(context: EditContext, node: Any) -> Edits:
    if isinstance(node, ast.Constant):
        return
    sort = context.sort(node)
    if sort in (INT, INTEGERS):
        yield context.rewrite("off_by_one", node, "_ + 1")
        yield context.rewrite("off_by_one", node, "_ - 1")
    if sort in (FLOAT, FLOATS, INT, INTEGERS):
        yield context.rewrite("sign", node, "-_")
    if sort in (BOOL, MASK):
        yield context.rewrite("inverted", node, "not _" if sort == BOOL else "~_")


def missing_steps(context: EditContext, node: Any) -> Edits:
    if not isinstance(node, ast.Constant):
        for slip, steps in MISSING_STEPS.items():
            for step in steps.get(context.sort(node), []):
                yield context.rewrite(slip, node, step)
