"""The notebook that formgrader and the feedback show: the student's, with the lab's graded cells.

It is built afresh, so no test, tag, point value or script of the student's survives in it. It
holds no points either: those stand in the gradebook alone.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from nbformat import NotebookNode, from_dict

from course_lib.checks.finding.notebook_file import storable
from course_lib.checks.finding.written import StudentCell
from course_lib.checks.judging.results import Result
from course_lib.checks.messages import panels
from grader.authoring.labs import TEST_PREFIX, Lab, grade_id
from grader.grading.elsewhere import documents, other_text
from grader.grading.showing.sanitising import note
from grader.grading.showing.viewer import Viewer
from grader.grading.submission import Work

# In a cell's metadata: its source is finished HTML, and not Markdown.
IS_HTML = "is_html"
FOR_THE_MARKER = "marks"  # the id of the cell that the feedback leaves out
# A self-check's saved verdict is left out, so that it is never read as the grader's.
ONLY_A_CHECK = re.compile(r"(check|summary)\([^()]*\)")
_ORIGINS = {"own": "Added by the student:", "edited": "Edited by the student:"}


def marked_notebook(
    release: NotebookNode, lab: Lab, work: Work, results: Mapping[str, Result]
) -> NotebookNode:
    cells = list(_Layout(release, lab, work, results).cells())
    for number, cell in enumerate(cells):
        cell.setdefault("id", f"shown-{number}")
    lines = [
        f"Graded from {work.file}. Pictures and printouts are the student's own, as saved.",
        "Only the panel under each exercise's score is the grader's.",
    ]
    if any(other_text(work, name) for name, answer in work.written.items() if not answer):
        lines.append("A blank question may be answered in the student's other text or comments.")
    if files := documents(work):
        lines.append(
            f"Also handed in, and in the student's folder in submitted/: {', '.join(files)}."
        )
    return _with_cells(release, [_for_the_marker(" ".join(lines)), *cells])


def ungradable_notebook(release: NotebookNode, cause: str) -> NotebookNode:
    text = f"Could not be graded automatically. {cause} Marks that you enter here will count."
    graded = copy.deepcopy([cell for cell in release.cells if grade_id(cell)])
    return _with_cells(release, [_for_the_marker(text), *graded])


def boxed(html: str) -> str:
    """One block that Markdown and MathJax leave alone, and that nothing can spill out of."""
    can_be_wide = any(sign in html for sign in ("<table", 'display="block"', "grid"))
    focus = ' tabindex="0"' if can_be_wide else ""  # so that a keyboard can scroll it
    inert = html.translate({ord(character): f"&#{ord(character)};" for character in "\n\r$\\"})
    return f'<div class="shown tex2jax_ignore" style="overflow:auto"{focus}>{inert}</div>'


class _Layout:
    """Keeps the student's order of cells, and puts each graded cell where its work is."""

    def __init__(
        self, release: NotebookNode, lab: Lab, work: Work, results: Mapping[str, Result]
    ) -> None:
        self.lab, self.work, self.results = lab, work, results
        self.viewer, self.student_cells = Viewer(work.files), work.prose.student_cells
        self.graded = {grade_id(cell): copy.deepcopy(cell) for cell in release.cells}
        pairs = zip(release.cells, release.cells[1:], strict=False)
        self.prompts = {grade_id(cell): above.source for above, cell in pairs}

    def cells(self) -> Iterator[NotebookNode]:
        places: dict[int | None, list[str]] = defaultdict(list)
        for name in [*self.lab.answers, *self.lab.questions]:
            places[self._place(name)].append(name)
        for place, student_cell in enumerate(self.student_cells):
            if not self.lab.answers.keys() & places[place]:
                yield from self._ungraded(student_cell)
            for name in places[place]:
                yield from self._graded(name, student_cell)
        for name in places[None]:
            yield from self._graded(name, None)

    def _place(self, name: str) -> int | None:
        def holds_it(student_cell: StudentCell) -> bool:
            if name in self.lab.questions:
                return student_cell.question == name
            if answer := self.work.answers[name]:
                return student_cell.cell.kind == "code" and student_cell.cell.source == answer
            return student_cell.cell.grade_id == name

        return max((n for n, each in enumerate(self.student_cells) if holds_it(each)), default=None)

    def _ungraded(self, student_cell: StudentCell) -> Iterator[NotebookNode]:
        cell = student_cell.cell
        in_an_answer = student_cell.question and student_cell.origin == "own"
        if in_an_answer or not cell.source.strip() or ONLY_A_CHECK.fullmatch(cell.source.strip()):
            return
        label = note(_ORIGINS[student_cell.origin]) if student_cell.origin in _ORIGINS else ""
        if cell.kind != "code":
            yield _html_cell(label + self.viewer.text(cell))
            return
        if label:
            yield _html_cell(label)
        content = {"source": cell.source, "outputs": self._outputs(student_cell)}
        yield from_dict({"cell_type": "code", "metadata": {}, "execution_count": None, **content})

    def _graded(self, name: str, student_cell: StudentCell | None) -> Iterator[NotebookNode]:
        cell = self.graded[name]
        if name in self.lab.questions:
            if not any(
                each.question == name and each.origin != "own" for each in self.student_cells
            ):
                yield _html_cell(self.viewer.markdown(self.prompts[name]))
            html = self.viewer.answer(self.work.prose, name) or note("No answer.")
            cell.source, cell.metadata[IS_HTML] = boxed(html), True
            yield cell
            return
        cell.source = (
            student_cell.cell.source if student_cell else self.work.answers[name] or cell.source
        )
        cell.outputs = self._outputs(student_cell) if student_cell else []
        test, result = self.graded[TEST_PREFIX + name], self.results[name]
        text = panels.as_text(result, every_clause=True)
        test.outputs = [_output(panels.as_html(result, every_clause=True), text)]
        yield from (cell, test)

    def _outputs(self, student_cell: StudentCell) -> list[NotebookNode]:
        return [_output(html) for html in self.viewer.outputs(student_cell.cell)]


def _with_cells(release: NotebookNode, cells: list[NotebookNode]) -> NotebookNode:
    return NotebookNode({**release, "cells": cells})


def _for_the_marker(text: str) -> NotebookNode:
    return NotebookNode({**_html_cell(note(text)), "id": FOR_THE_MARKER})


def _html_cell(html: str) -> NotebookNode:
    return from_dict({"cell_type": "markdown", "metadata": {IS_HTML: True}, "source": boxed(html)})


def _output(html: str, text: str = "") -> NotebookNode:
    data = {"text/html": storable(boxed(html))} | ({"text/plain": storable(text)} if text else {})
    return from_dict({"output_type": "display_data", "data": data, "metadata": {}})
