"""What is kept of each notebook for comparing it with the others."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from course_lib.checks.finding.notebook_file import Cell
from grader.grading.submission import Work
from grader.results.copies.likeness import MAX_CHARACTERS

MIN_PRINTED = 100  # characters; a shorter printout can agree by chance
_PRINTED_SEED = re.compile(r"Your seed is (\d+)\.")
_TYPED_SEED = re.compile(r"^SEED *= *(\d+)", re.M)
_CHECKS = re.compile(r"\b(check|summary)\(")


@dataclass(frozen=True)
class ComparedWork:
    notebook: str  # a digest of its cells, or "" if it holds no work
    written: dict[str, str]
    code: dict[str, str]
    seed: str
    outputs: dict[str, str]  # a given cell's code -> a digest of its outputs


def compared_work(work: Work) -> ComparedWork:
    code = [each for each in work.prose.student_cells if each.cell.kind == "code"]
    given = (each.cell for each in code if each.origin == "given")
    shown = {cell.source: _shown(cell) for cell in given if not _CHECKS.search(cell.source)}
    printed = _PRINTED_SEED.findall(" ".join(text for each in code for text in _shown(each.cell)))
    typed = _TYPED_SEED.findall("\n".join(each.cell.source for each in code))
    return ComparedWork(
        notebook=_digest([(c.source, _shown(c)) for c in work.cells]) if work.amount else "",
        written={name: text[:MAX_CHARACTERS] for name, text in work.written.items()},
        code={name: text[:MAX_CHARACTERS] for name, text in work.answers.items()},
        seed=[*printed, *typed, ""][0],
        outputs={
            source: _digest(texts)
            for source, texts in shown.items()
            if sum(map(len, texts)) >= MIN_PRINTED
        },
    )


def _shown(cell: Cell) -> list[str]:
    """A cell's pictures and printouts. Errors are left out, since many make the same one."""
    texts = []
    for output in cell.outputs if isinstance(cell.outputs, list) else []:
        match output:
            case (
                {"data": {"image/png": text}}
                | {"data": {"text/plain": text}}
                | {"name": "stdout", "text": text}
            ):
                texts.append(text if isinstance(text, str) else json.dumps(text))
    return texts


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
