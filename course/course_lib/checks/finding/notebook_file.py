"""Reading a saved notebook, trusting none of its metadata."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError

MAX_BYTES = 20_000_000
MAX_CELLS = 2000
MAX_CODE_CHARACTERS = 300_000


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    grade_id: str
    outputs: Any  # this and the rest are as saved, and may be anything
    attachments: Any = None
    execution_count: Any = None


def read_cells(path: Path) -> list[Cell]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise CourseError(f"{path.name} is over the size limit of {MAX_BYTES // 10**6} MB.")
    if not content.strip():
        raise CourseError(f"{path.name} is empty.")
    if content.startswith(b"%PDF"):
        raise CourseError(f"{path.name} is a PDF, not a notebook.")
    try:
        cells = [_cell(cell) for cell in json.loads(content)["cells"]]
    except (ValueError, RecursionError):
        raise CourseError(f"{path.name} is not a notebook, or was cut short: bad JSON.") from None
    except (TypeError, KeyError, AttributeError):
        raise CourseError(f"{path.name} is JSON, but not a notebook with cells.") from None
    code = sum(len(cell.source) for cell in cells if cell.kind == "code")
    if len(cells) > MAX_CELLS or code > MAX_CODE_CHARACTERS:
        raise CourseError(
            f"{path.name} is over the limit of {MAX_CELLS:,} cells or "
            f"{MAX_CODE_CHARACTERS:,} characters of code."
        )
    return cells


def _cell(saved: dict[str, Any]) -> Cell:
    source = "".join(saved.get("source") or "").replace("\r\n", "\n")
    match saved:
        case {"metadata": {"nbgrader": {"grade_id": str(grade_id)}}}:
            pass
        case _:
            grade_id = ""
    as_saved = map(saved.get, ("outputs", "attachments", "execution_count"))
    return Cell(str(saved["cell_type"]), storable(source), grade_id, *as_saved)


def storable(text: str) -> str:
    """Replaces lone surrogates, which JSON can spell but no UTF-8 file can hold."""
    return text.encode(errors="replace").decode()
