"""A result as text and as HTML. The notebook, `lmcourse check` and the feedback all use these."""

import re
from html import escape
from typing import Any

import numpy as np
from torch import Tensor

from course_lib.checks.judging.results import Counterexample, Result
from course_lib.checks.probing.plain_values import as_numbers, brief, describe, differences

MAX_SHOWN = 64  # numbers in a drawn tensor
CLAUSE_MARKS = {True: "✓", False: "✗", None: "?"}
# Translucent tints and inherited text colour are legible in light and dark themes alike.
BLUE, ORANGE, GREY = "0,114,178", "213,94,0", "128,128,128"
CODE = re.compile(r"`+([^`\n]+)`+")
# JupyterLab and nbconvert let a line break anywhere, even inside a number.
WHOLE_WORDS = "word-break:normal;overflow-wrap:normal"


def status(result: Result) -> str:
    return (
        "passes" if result.passed else "does not pass" if result.written else "is not written yet"
    )


def headline(result: Result) -> str:
    mark = "✓" if result.passed else "✗" if result.written else "○"
    return f"{mark} {result.name} {status(result)}."


def tally(lab: str, results: list[Result]) -> str:
    return f"{lab}: {sum(result.passed for result in results)} of {len(results)} exercises pass."


def as_text(result: Result, title: str = "", every_clause: bool = False) -> str:
    lines = []
    for diagnosis in result.diagnoses:
        lines += [f"Likely mistake: {plain(diagnosis.text)}"]
        if diagnosis.line not in ("", result.line):
            lines.append(f"Your line: {diagnosis.line}")
    if result.cause:
        lines.append(plain(result.cause))
    if result.line:
        lines.append(f"Your line: {result.line}")
    lines += map(plain, result.notes)
    if example := result.counterexample:
        lines += [f"For {_inputs(example)}", f"{plain(example.fact)}:"]
        lines += [f"  expected {_brief(example.expected)}", f"  yours    {_brief(example.got)}"]
    clauses = _shown_clauses(result, every_clause)
    lines += [f"{CLAUSE_MARKS[met]} {plain(text)}" for text, met in clauses]
    lines += map(plain, _footnotes(result, clauses))
    return "\n    ".join([title or headline(result), *(x.replace("\n", "\n    ") for x in lines)])


def as_html(result: Result, title: str = "", every_clause: bool = False) -> str:
    parts = [f"<b>{escape(title or headline(result))}</b>"]
    for diagnosis in result.diagnoses:
        line = "" if diagnosis.line in ("", result.line) else _verbatim(diagnosis.line)
        parts.append(f"<b>Likely mistake:</b> {prose(diagnosis.text)}{line}")
    if result.cause:
        parts.append(f'<div style="white-space:pre-wrap">{prose(result.cause)}</div>')
    if result.line:
        parts.append("Your line:" + _verbatim(result.line))
    parts += map(prose, result.notes)
    if result.counterexample:
        parts.append(_side_by_side(result.counterexample))
    if clauses := _shown_clauses(result, every_clause):
        parts.append("".join(_clause_row(text, met) for text, met in clauses))
    parts += [f"<i>{prose(note)}</i>" for note in _footnotes(result, clauses)]
    return panel(parts, BLUE if result.passed else ORANGE if result.written else GREY)


def panel(parts: list[str], colour: str) -> str:
    style = f"border-left:4px solid rgb({colour});background:rgba({colour},.08);padding:2px 12px"
    style += f";white-space:normal;{WHOLE_WORDS}"
    body = "".join(f'<div style="margin:6px 0;overflow-x:auto">{part}</div>' for part in parts)
    return f'<div class="tex2jax_ignore" style="{style}">{body}</div>'


def prose(text: str) -> str:
    """A sentence as HTML, in which what stood between backticks is code."""
    style = f"background:rgba({GREY},.18);color:inherit;padding:0 3px;{WHOLE_WORDS}"
    return "".join(
        f'<code style="{style}">{_unbroken(piece)}</code>' if number % 2 else _unbroken(piece)
        for number, piece in enumerate(CODE.split(text))
    )


def plain(text: str) -> str:
    """A sentence for a terminal, in which code stands in quotes."""
    return CODE.sub(r"‘\1’", text)


def _shown_clauses(result: Result, every_clause: bool) -> list[tuple[str, bool | None]]:
    says_something = not result.passed and any(met is not None for _, met in result.clauses)
    return result.clauses if every_clause or says_something else []


def _footnotes(result: Result, clauses: list[tuple[str, bool | None]]) -> list[str]:
    notes = []
    if any(met is None for _, met in clauses):
        notes.append("? means that this cannot be tested until the rest is mended.")
    if result.credit and clauses:
        notes.append(result.credit)
    return notes


def _clause_row(text: str, met: bool | None) -> str:
    mark = (
        f'<span style="display:inline-block;width:1.3em;text-indent:0">{CLAUSE_MARKS[met]} </span>'
    )
    return f'<div style="padding-left:1.3em;text-indent:-1.3em">{mark}{prose(text)}</div>'


def _unbroken(text: str) -> str:
    """The text as HTML, in which a browser will not break a number such as 1e-06."""
    return re.sub(r"\S*-\S+", r'<span style="white-space:nowrap">\g<0></span>', escape(text))


def _verbatim(text: str) -> str:
    style = f"white-space:pre-wrap;margin:2px 0;padding:0;border:0;background:none;{WHOLE_WORDS}"
    return f'<pre style="{style}">{_unbroken(text)}</pre>'


def _inputs(example: Counterexample) -> str:
    shown = (
        f"{name} = {repr(value) if isinstance(value, str) else _brief(value)}"
        for name, value in example.case.inputs.items()
    )
    return example.case.told_as or "\n    ".join(shown)


def _brief(value: Any) -> str:
    too_large = isinstance(value, Tensor) and value.numel() > MAX_SHOWN
    return describe(value) if too_large else brief(value)


def _side_by_side(example: Counterexample) -> str:
    expected, got = as_numbers(example.expected), as_numbers(example.got)
    wrong = None
    if expected is not None and got is not None and expected.shape == got.shape:
        wrong = differences(got, expected, example.case.tolerance)
    columns = "".join(
        f"<div><i>{label}</i>{_draw(value, wrong)}</div>"
        for label, value in (("expected", example.expected), ("yours", example.got))
    )
    return (
        f"{_verbatim('For ' + _inputs(example))}<b>{prose(example.fact)}</b>"
        f'<div style="display:flex;flex-wrap:wrap;gap:6px 32px">{columns}</div>'
    )


def _draw(value: Any, wrong: np.ndarray | None) -> str:
    numbers = as_numbers(value)
    if numbers is None or not numbers.ndim or not 0 < numbers.size <= MAX_SHOWN:
        return _verbatim(_brief(value))
    rows = numbers.reshape(-1, numbers.shape[-1])
    marked = np.zeros(rows.shape, bool) if wrong is None else wrong.reshape(rows.shape)
    cells = "".join(
        f'<span style="padding:1px 6px;text-align:right;white-space:nowrap;background:rgba('
        f'{f"{ORANGE},.35);font-weight:bold" if mark else f"{GREY},.12)"}">{number:.4g}</span>'
        for number, mark in zip(rows.flat, marked.flat, strict=True)
    )
    grid = f"display:grid;grid-template-columns:repeat({rows.shape[1]},max-content);gap:2px"
    return f' <i>{numbers.shape}</i><div style="{grid};font-family:monospace">{cells}</div>'
