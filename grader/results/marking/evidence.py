"""The outputs of a student's own run, and which of them bear on a question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from course_lib.checks.finding.written import StudentCell
from grader.authoring.rubrics import Question
from grader.grading.marked_notebook import ONLY_A_CHECK
from grader.grading.showing.viewer import Viewer

_SECTION = re.compile(r"^## +(.*)", re.M)
_ORIGINS = {"given": "", "edited": " (edited cell)", "own": " (added cell)"}


@dataclass(frozen=True)
class RunOutput:
    caption: str
    code: str
    html: str


def outputs_of(student_cells: Sequence[StudentCell], viewer: Viewer) -> Iterator[RunOutput]:
    section = "The first cells"
    for student_cell in student_cells:
        cell = student_cell.cell
        if cell.kind != "code":
            section = [section, *_SECTION.findall(cell.source)][-1]
        elif student_cell.question or ONLY_A_CHECK.fullmatch(cell.source.strip()):
            continue
        elif html := "".join(viewer.outputs(cell)):
            yield RunOutput(section + _ORIGINS[student_cell.origin], cell.source, html)


def relevant(question: Question, figures: Sequence[RunOutput]) -> list[int]:
    """The positions of the outputs that the mark scheme names, or else of all outputs."""
    named = [n for n, each in enumerate(figures) if any(bit in each.code for bit in question.show)]
    return named or list(range(len(figures)))
