"""A student's feedback: their notebook, with the marks as the gradebook has them now."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbformat import NotebookNode

from grader.authoring.labs import TEST_PREFIX, Lab, grade_id, read_notebook
from grader.authoring.rubrics import load_questions
from grader.course import notebook_of
from grader.grading.marked_notebook import FOR_THE_MARKER, IS_HTML, boxed
from grader.grading.showing.sanitising import verbatim
from grader.grading.showing.viewer import Viewer
from grader.results.marks import Mark, Status
from grader.results.pages import render
from grader.store.ledger import CellMark
from grader.store.rubric_marks import RubricMarks
from grader.store.store import Store

# Release 0.1.0 wrote the points into each exercise's panel, where they go out of date.
_OLD_POINTS = re.compile(r" [\d.]+ of [\d.]+ points\.(?=</b>)")


@dataclass
class GradedPart:
    """An exercise or a question."""

    id: str
    title: str
    mark: CellMark
    changed: bool
    met: list[tuple[float, str]] = field(default_factory=list)  # rubric items: points and text
    missed: list[tuple[float, str]] = field(default_factory=list)
    extra: float = 0.0


@dataclass(frozen=True)
class ShownCell:
    code: str
    html: str


@dataclass
class FeedbackSection:
    part: GradedPart | None
    cells: list[ShownCell]


def feedback_page(store: Store, lab: Lab, mark: Mark) -> str:
    """One self-contained page, for a submission that has been through grading."""
    unreadable = mark.status == Status.UNGRADABLE
    parts = {} if unreadable else {part.id: part for part in _parts(store, lab, mark)}
    if unreadable or mark.by_hand:
        sections = [FeedbackSection(part, []) for part in parts.values()]
    else:
        path = notebook_of(store.course.directory, "autograded", lab.id, mark.student)
        sections = _sections(read_notebook(path), parts)
    return render(
        "feedback.html",
        lab=lab,
        mark=mark,
        who=mark.name or mark.student,
        unreadable=unreadable,
        parts=parts.values(),
        sections=sections,
    )


def _parts(store: Store, lab: Lab, mark: Mark) -> Iterator[GradedPart]:
    for name in lab.answers:
        cell = mark.cells[TEST_PREFIX + name]
        yield GradedPart(name, name, cell, cell.changed_by_marker and not mark.by_hand)
    rubric_marks = RubricMarks(store.ledger(lab.id))
    for question in load_questions(store.course.directory, lab).values():
        cell = mark.cells[question.id]
        part = GradedPart(question.id, question.title, cell, changed=False)
        record = rubric_marks.record(mark.student, question.id, cell)
        # Between an edit of the rubric and the next build, the items would not add up.
        if (
            record
            and record.explains(cell)
            and question.score(record.met, record.extra) == cell.typed
        ):
            items = (item for name, item in question.items.items() if name in record.met)
            part.met = [(item.points, item.text) for item in items]
            part.extra = record.extra if part.met else 0.0
            # Points that were given without any item say nothing about the items.
            if (cell.score or 0) < cell.max_score and (part.met or record.extra <= 0):
                others = (item for name, item in question.items.items() if name not in record.met)
                part.missed = [(item.points, item.text) for item in others if item.points > 0]
        yield part


def _sections(notebook: NotebookNode, parts: dict[str, GradedPart]) -> list[FeedbackSection]:
    """Divides the notebook into sections. An exercise's has its solution cell and its test cell."""
    sections: list[FeedbackSection] = []
    graded: dict[str, FeedbackSection] = {}
    viewer = Viewer()
    for cell in notebook.cells:
        if cell.get("id") == FOR_THE_MARKER:
            continue
        name = grade_id(cell) if grade_id(cell) in parts else grade_id(cell)[len(TEST_PREFIX) :]
        shown = _shown(cell, viewer, is_test=name != grade_id(cell))
        if name in graded:
            graded[name].cells.append(shown)
            continue
        sections.append(FeedbackSection(parts.get(name), [shown]))
        if name in parts:
            graded[name] = sections[-1]
    return sections


def _shown(cell: NotebookNode, viewer: Viewer, is_test: bool) -> ShownCell:
    if cell.cell_type != "code":
        is_html = cell.metadata.get(IS_HTML)
        return ShownCell("", cell.source if is_html else boxed(viewer.markdown(cell.source)))
    html = "".join(_output(output.data) for output in cell.outputs)
    return ShownCell("", _OLD_POINTS.sub("", html)) if is_test else ShownCell(cell.source, html)


def _output(data: dict[str, str]) -> str:
    """One output as HTML.

    Grading has already made it safe, but release 0.1.0 also kept plain text.
    """
    if "text/html" in data:
        return data["text/html"]
    if "image/png" in data:
        return f'<img alt="A picture" src="data:image/png;base64,{data["image/png"]}">'
    return verbatim(data["text/plain"])
