"""`shipped.json`: digests of what the package gave a course, so that edits can be told from it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_lib import versioned

FORMAT_VERSION = 1
FILE_NAME = "shipped.json"
_FIRST_RELEASE = Path(__file__).with_name("earlier_releases") / "0.1.0" / "shipped.json"


@dataclass(frozen=True)
class ShippedRecord:
    files: dict[str, str]  # by path in the course
    cells: dict[str, dict[str, str]]  # by a notebook's path, then by cell id

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "ShippedRecord":
        notebooks = {
            path: nbformat.reads(content.decode(), 4).cells
            for path, content in files.items()
            if path.endswith(".ipynb")
        }
        return cls(
            {path: digest(content) for path, content in files.items() if path not in notebooks},
            {path: {c.id: cell_digest(c) for c in cells} for path, cells in notebooks.items()},
        )

    @classmethod
    def load(cls, root: Path) -> "ShippedRecord":
        """Reads the course's record.

        For a course of 0.1.0, which has none, the package keeps one.
        """
        paths = root / FILE_NAME, root / f".{FILE_NAME}", _FIRST_RELEASE
        return versioned.load(next(filter(Path.exists, paths)), cls, FORMAT_VERSION)

    def save(self, root: Path) -> None:
        versioned.save(root / FILE_NAME, self, FORMAT_VERSION)


def digest(content: bytes) -> str:
    """A digest that ignores line endings and a byte-order mark, which editors change unasked."""
    lines = content.removeprefix(b"\xef\xbb\xbf").strip().splitlines()
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:12]


def cell_digest(cell: NotebookNode) -> str:
    return digest(f"{cell.cell_type}\n{cell.source}".encode())
