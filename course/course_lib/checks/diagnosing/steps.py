"""Telling a real attempt from a token one, by the kinds of step that it takes."""

import ast
import zlib
from collections.abc import Collection, Sequence

from course_lib.checks.diagnosing.tracing import called, names_in

TOKEN, UNKNOWN, ENOUGH = "token", "unknown", "enough"
# Ways to write the same step.
_SYNONYMS = {"square": "Pow", "pow": "Pow", "matmul": "MatMult", "einsum": "MatMult", "mul": "Mult"}
_SYNONYMS |= {"LtE": "Lt", "Gt": "Lt", "GtE": "Lt", "view": "reshape", "flatten": "reshape"}
_SYNONYMS |= {"rsqrt": "sqrt", "mean": "sum", "amax": "max", "size": "len", "numel": "len"}


def steps_in(tree: ast.AST) -> list[int]:
    """A number for each function or operator that it uses, in an order that tells nothing."""
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    names = {called(node) for node in ast.walk(tree) if isinstance(node, ast.Call)} - own
    names |= {type(n).__name__ for n in ast.walk(tree) if isinstance(n, ast.operator | ast.cmpop)}
    return sorted({zlib.crc32(_SYNONYMS.get(name, name).encode()) for name in names})


def effort_of(tree: ast.AST, right_answers: Sequence[Collection[int]]) -> str:
    """Rates an attempt.

    It is enough if it reads most arguments, and shares steps with an answer.
    """
    steps = set(steps_in(tree))
    arguments = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    if not steps or 2 * len(arguments & names_in(tree)) < len(arguments):
        return TOKEN
    shared = (len(steps.intersection(r)) >= _enough_of(len(r)) for r in right_answers)
    return ENOUGH if any(shared) else UNKNOWN


def _enough_of(n_steps: int) -> int:
    """How many shared steps are enough. A long answer shares a few with almost any code."""
    return 2 if n_steps <= 4 else max(3, n_steps // 5)
