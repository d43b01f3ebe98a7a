"""Texts as sets of short runs of tokens, and which of many such sets are alike."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

Runs = frozenset[int]  # the hashes of a text's runs of tokens
Key = TypeVar("Key")

WORDS_IN_A_RUN, NODES_IN_A_RUN = 4, 8
# Formulas, tables and the addresses of pictures, which honest answers share.
_NOT_PROSE = re.compile(r"\$\$[^$]*\$\$|\$[^$\n]*\$|^ *\|.*|\]\([^()\s]*\)", re.M)
_VARIABLE = "$"
MAX_CHARACTERS = 20_000  # of one answer that are compared


@dataclass(frozen=True)
class MatchThreshold:
    """What two answers must share to be flagged."""

    runs: int
    share: float  # of the shorter one's runs


# Set by benchmarks/copies.py, on answers that were written apart.
PROSE, CODE = MatchThreshold(runs=15, share=0.5), MatchThreshold(runs=60, share=0.9)


@lru_cache(maxsize=1024)
def prose_runs(text: str) -> Runs:
    """A text's runs of words. All numbers count as the same, since a copier puts in their own."""
    plain = re.sub(r"\d+([.,]\d+)*", " 0 ", _NOT_PROSE.sub(" ", text.lower()))
    words = re.findall(r"[^\W\d_]+|0", plain)
    return _runs(words, WORDS_IN_A_RUN)


@lru_cache(maxsize=1024)
def code_runs(code: str, with_names: bool = False) -> Runs:
    """The runs of syntax in a cell's functions. Comments and layout do not count."""
    plain = re.sub(r"^[%!].*", "", code, flags=re.M)
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(plain).body
        tokens = [token for each in statements for token in _definition_tokens(each)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()
    if not with_names:
        tokens = [_VARIABLE if token.startswith(_VARIABLE) else token for token in tokens]
    return _runs(tokens, NODES_IN_A_RUN)


def named_code_runs(code: str) -> Runs:
    """Runs that include variable names, for short answers that many would otherwise write alike."""
    return code_runs(code, with_names=True)


def _definition_tokens(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        for each in statement.body:
            yield from _tokens(each)


def _tokens(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Load() | ast.Store() | ast.arguments():
            return
        case ast.Name(id=name):
            yield _VARIABLE + name
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
            yield name
        case ast.Constant(value=int() | float() as number):
            yield str(number)
        case _:
            yield type(node).__name__
    for child in ast.iter_child_nodes(node):
        yield from _tokens(child)


def _runs(tokens: Sequence[str], length: int) -> Runs:
    return frozenset(map(hash, zip(*(tokens[start:] for start in range(length)), strict=False)))


def are_alike(one: Runs, other: Runs, bar: MatchThreshold) -> bool:
    return len(one & other) >= max(bar.runs, bar.share * min(len(one), len(other)))


def alike_groups(texts: Mapping[Key, Runs], bar: MatchThreshold) -> Iterator[list[Key]]:
    """Finds groups of similar texts. Each is one text, followed by those that are like it."""
    left = {key: runs for key, runs in texts.items() if len(runs) >= bar.runs}
    holders: dict[int, list[Key]] = defaultdict(list)
    for key, runs in left.items():
        for run in runs:
            holders[run].append(key)
    order, grouped = {key: place for place, key in enumerate(left)}, set[Key]()
    for key in sorted(left, key=lambda key: len(left[key])):
        if key in grouped:
            continue
        # A match must hold one of the rarest runs, so most pairs are never compared.
        rarest = sorted(left[key], key=lambda run: len(holders[run]))
        probes = rarest[: int(len(rarest) * (1 - bar.share)) + 1]
        candidates = {other for run in probes for other in holders[run]} - {key}
        if alike := [other for other in candidates if are_alike(left[key], left[other], bar)]:
            grouped.update([key, *alike])
            yield [key, *sorted(alike, key=order.__getitem__)]
