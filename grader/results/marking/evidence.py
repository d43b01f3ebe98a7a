"""The outputs of a student's own run, and which of them bear on a question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from course_lib.checks.finding.written import Reading
from grader.authoring.rubrics import Question
from grader.grading.marked_notebook import ONLY_A_CHECK
from grader.grading.showing.viewer import Viewer

_SECTION = re.compile(r"^## +(.*)", re.M)
_ORIGINS = {"given": "", "edited": " (edited cell)", "own": " (added cell)"}


@dataclass(frozen=True)
class Figure:
    caption: str
    code: str
    html: str


def figures_of(readings: Sequence[Reading], viewer: Viewer) -> Iterator[Figure]:
    section = "The first cells"
    for reading in readings:
        cell = reading.cell
        if cell.kind != "code":
            section = [section, *_SECTION.findall(cell.source)][-1]
        elif reading.question or ONLY_A_CHECK.fullmatch(cell.source.strip()):
            continue
        elif html := "".join(viewer.outputs(cell)):
            yield Figure(section + _ORIGINS[reading.origin], cell.source, html)


def relevant(question: Question, figures: Sequence[Figure]) -> list[int]:
    """The places of those that the mark scheme names, or else of all."""
    named = [n for n, each in enumerate(figures) if any(bit in each.code for bit in question.show)]
    return named or list(range(len(figures)))
