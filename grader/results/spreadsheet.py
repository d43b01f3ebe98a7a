"""Writing CSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from course_lib.files import write_atomically

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-]?[0-9.]*|[+/-]+")  # a number, or a grade such as ++


def write_csv(path: Path, rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> None:
    """Writes a table of our own. Text that would run as a formula gets a leading quote."""
    write_verbatim(path, ([_inert(value) for value in row] for row in rows), encoding)


def write_verbatim(path: Path, rows: Iterable[Sequence[str]], encoding: str = "utf-8") -> None:
    """Writes a sheet for Canvas or Moodle, with no added quote, since they would store it."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    write_atomically(path, buffer.getvalue().encode(encoding, errors="replace"))


def is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)


def _inert(value: object) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if is_formula(text) else text
