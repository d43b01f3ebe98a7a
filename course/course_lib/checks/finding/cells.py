"""Code cells, compiled as IPython would compile them: one top-level statement at a time."""

import __future__

import ast
import builtins
import hashlib
import re
import traceback
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from course_lib.checks.finding.statements import Statement, compile_statement
from course_lib.checks.probing.observations import own_lines

# These magics run the rest of their cell as it stands.
_WRAPPING_MAGIC = re.compile(r"\A\s*%%(?:time|capture|prun)\b.*")
# A line that starts in the first column, and continues neither a statement nor a decorator.
_STATEMENT = re.compile(
    r"^(?:@.*\n)*.*\n?(?:(?=[\s#)\]}]|(?:else|elif|except|finally)\b).*\n?)*", re.MULTILINE
)
_DEFINITION = re.compile(r"^[ \t`]*(?:def|class)\s+(\w+)|^(\w+)\s*=\s*lambda\b", re.MULTILINE)
_CHECK = re.compile(r"\bcheck\(\s*[\"'](\w+)")
ALWAYS_THERE = frozenset({*vars(builtins), "display", "get_ipython"})
_UNCOMPILABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)


@dataclass(frozen=True)
class Failure:
    """Why a cell did not run to its end."""

    message: str
    line: str

    @classmethod
    def of_syntax(cls, error: BaseException) -> "Failure":
        message = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        return cls(message[:300], (getattr(error, "text", None) or "").strip()[:300])

    @classmethod
    def of_running(cls, error: BaseException, namespace: dict[str, Any]) -> "Failure":
        lines = [line for _, line in own_lines(error, namespace)]
        message = traceback.format_exception_only(error)[-1].strip()
        return cls(message[:300], lines[0][:300] if lines else "")


@dataclass(frozen=True)
class CodeCell:
    text: str  # as Python: its magics have become calls
    filename: str
    statements: tuple[Statement, ...]  # if it does not compile, those that do on their own
    failure: Failure | None


def compile_cells(sources: Sequence[str]) -> list[CodeCell]:
    cells, flags = [], 0
    for source in sources:
        if "from __future__ import annotations" in source:  # it holds for later cells too
            flags = __future__.annotations.compiler_flag
        cells.append(_compile_cell(source, flags))
    return cells


@lru_cache(maxsize=1024)  # most cells are the same in every submission
def _compile_cell(source: str, flags: int) -> CodeCell:
    filename = f"<cell {hashlib.sha256(source.encode(errors='replace')).hexdigest()[:12]}>"
    text = _WRAPPING_MAGIC.sub("", source)

    def statements(python: str) -> list[Statement]:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.parse(python).body
            last = None if python.rstrip().endswith(";") else len(nodes) - 1
            return [
                compile_statement(node, filename, flags, ends_cell=number == last)
                for number, node in enumerate(nodes)
            ]

    try:
        text = _as_python(text)
        return CodeCell(text, filename, tuple(statements(text)), None)
    except _UNCOMPILABLE as error:
        failure = Failure.of_syntax(error)
    pieces = []
    for piece in _STATEMENT.finditer(text):
        try:
            pieces += statements("\n" * text.count("\n", 0, piece.start()) + piece[0])
        except _UNCOMPILABLE:
            continue
    return CodeCell(text, filename, tuple(pieces), failure)


def _as_python(text: str) -> str:
    try:
        return TransformerManager().transform_cell(text)
    except Exception:  # Python's own parser will say what is wrong
        return text


def names_defined(source: str) -> set[str]:
    """The functions and classes that a text seems to define, whether or not it compiles."""
    return {by_def or by_lambda for by_def, by_lambda in _DEFINITION.findall(source)}


def undefined_names(sources: Sequence[str]) -> set[str]:
    """The names that some cell reads, and that no cell sets."""
    statements = [statement for cell in compile_cells(sources) for statement in cell.statements]
    read = {name for statement in statements for name in statement.reads}
    return read.difference(ALWAYS_THERE, *(statement.stores for statement in statements))


def has_answer(name: str, source: str) -> bool:
    """Whether the text gives this function a body other than the TODO's."""
    if name not in names_defined(source):
        return False
    (cell,) = compile_cells([source])
    definitions = [statement for statement in cell.statements if name in statement.stores]
    return bool(cell.failure or not definitions) or any(not s.is_stub for s in definitions)


def answer_is_last(name: str, sources: Sequence[str]) -> bool:
    """Whether no stub of this name comes after the last answer."""
    statements = (s for cell in compile_cells(sources) if not cell.failure for s in cell.statements)
    definitions = [statement for statement in statements if name in statement.functions]
    return not (definitions and definitions[-1].is_stub)


def answer_cell(name: str, sources: Sequence[str]) -> str:
    """The cell that seems to hold the answer, or "". Only running the cells can tell for sure."""
    answers = [source for source in sources if has_answer(name, source)]
    sound = [source for source in answers if not compile_cells([source])[0].failure]
    assigned = [source for source in sources if re.search(rf"(?m)^{name}\s*=", source)]
    return (sound or answers or assigned or [""])[-1]


def lab_of(sources: Sequence[str], labs: Mapping[str, Sequence[str]]) -> str | None:
    """The lab whose exercises the notebook defines or checks most of."""
    code = "\n".join(sources)
    mentioned = names_defined(code) | set(_CHECK.findall(code))
    counts = {lab: len(mentioned.intersection(names)) for lab, names in labs.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None
