"""What a self-check learns from the right answers to help it diagnose. None of it is code."""

import ast
import re
from typing import Any


def constants_in(answer: str) -> list[float | str]:
    """The answer's numbers and short strings, which its contract has to state anyway, sorted."""
    tree = ast.parse(answer)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    literals = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in docstrings)
    values: list[Any] = [node.value for node in literals]
    numbers = {value for value in values if type(value) in (int, float)}
    words = {v for v in values if isinstance(v, str) and re.fullmatch(r"\w[\w ]{,20}", v)}
    return [*sorted(numbers), *sorted(words)]
