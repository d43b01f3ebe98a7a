"""Refusing a source that would hand students an answer, through a slip in its cells or files."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import is_task

from course_lib.checks.finding.written import QUESTION_HEADING
from course_lib.errors import CourseError
from grader.authoring.distribution import tree
from grader.authoring.labs import Lab, grade_id, lab_ids, read_notebook
from grader.course import folder_of

_MARKS = (b"BEGIN SOLUTION", b"BEGIN HIDDEN TESTS", b"BEGIN MARK SCHEME")
_ANSWER_TYPE = "In the nbgrader panel, give the answer's cell the type Manually graded answer."
_SHORTEST_TELLTALE = 30  # characters; less than that can stand in a demonstration by chance


def refuse_stray_files(course: CourseDirectory, name: str) -> None:
    """Refuses a backup or another file with answers: nbgrader hands out the whole folder."""
    folder, is_lab = folder_of(course, "source", name), name in lab_ids(course)
    sources = [folder / f"{name}.ipynb"] if is_lab else list(folder.glob("[!.]*.ipynb"))
    for path in folder.rglob("*"):
        if path.is_dir() or ".ipynb_checkpoints" in path.parts:
            continue
        if path not in sources:
            if ".ipynb" in path.name or any(mark in path.read_bytes() for mark in _MARKS):
                raise CourseError(
                    f"{path} would be handed out with {name}. Move it out of source/."
                )
        elif not is_lab and b"grader.guard" in path.read_bytes():
            raise CourseError(
                f"{path} is a lab, so it must be called {name}.ipynb, like its folder. "
                "Rename it, or move it out of source/."
            )


def refuse_open_model_answers(lab: Lab) -> None:
    """Refuses a model answer in a cell of the wrong type, which nbgrader would hand out."""
    cells = read_notebook(lab.source).cells
    for number, cell in enumerate(cells, 1):
        is_answer = grade_id(cell) in lab.questions
        if not is_answer and (is_task(cell) or "BEGIN MARK SCHEME" in cell.source):
            raise CourseError(
                f"Cell {number} of {lab.source} would be handed out as it is. {_ANSWER_TYPE}"
            )
        if _is_heading(cell) and (heading := QUESTION_HEADING.match(cell.source)):
            under = list(takewhile(lambda each: not _is_heading(each), cells[number:]))
            has_prose = any(each.cell_type == "markdown" for each in under)
            if has_prose and lab.questions.keys().isdisjoint(map(grade_id, under)):
                raise CourseError(
                    f"In {lab.source}, {heading[1]} has no answer cell, so the text under it would "
                    f"be handed out. {_ANSWER_TYPE} If it is not marked, give it another heading."
                )


def _is_heading(cell: NotebookNode) -> bool:
    return cell.cell_type == "markdown" and not grade_id(cell) and cell.source.lstrip()[:1] == "#"


def refuse_open_solutions(lab: Lab, release: Path) -> None:
    """Refuses a lab whose generated folder, `release`, holds an exercise's answer."""
    cells = read_notebook(release / lab.source.name).cells
    _refuse_files_of_answers(lab, "".join(cell.source for cell in cells), release)
    refuse_answers_in(lab, cells, list(_texts(lab, cells, release)))


def refuse_answers_in(
    lab: Lab, released: list[NotebookNode], texts: list[tuple[str, str, bool]]
) -> None:
    """Refuses a text that holds an answer. Each is (where it stands, text, whether it is code)."""
    stubs = {grade_id(cell): _lines(cell.source) for cell in released}
    lines = {place: set(_lines(text)) for place, text, _ in texts}
    for name, answer in lab.answers.items():
        hidden = [line for line in _lines(answer) if line not in stubs[name]]
        if not hidden:
            raise CourseError(
                f"In {lab.source}, no code of {name} stands between its BEGIN SOLUTION and END "
                "SOLUTION, so its answer would be handed out."
            )
        definition = re.compile(rf"(?m)^(def|class) {re.escape(name)}\b")
        is_telltale = len("".join(hidden)) >= _SHORTEST_TELLTALE
        for place, text, is_code in texts:
            is_copy = is_telltale and lines[place].issuperset(hidden)
            if is_copy or (is_code and definition.search(text)):
                raise CourseError(
                    f"{place} has another version of {name}, which would be handed out. Delete it."
                )


def _refuse_files_of_answers(lab: Lab, released: str, release: Path) -> None:
    """Refuses a file that only an answer uses, such as a picture in a model answer."""
    source = unquote("".join(cell.source for cell in read_notebook(lab.source).cells))
    for path, _ in tree(release, ""):
        name = path.removeprefix("/")
        if name != lab.source.name and name in source and name not in unquote(released):
            raise CourseError(
                f"Only an answer or a hidden test uses {lab.source.parent / name}, yet it would be "
                "handed out. Move it out of source/. Paste a picture into the answer's cell."
            )


def _texts(lab: Lab, cells: list[NotebookNode], release: Path) -> Iterator[tuple[str, str, bool]]:
    """(where it stands in the source, its text, whether it is code) for all that students get."""
    for number, cell in enumerate(cells, 1):
        if grade_id(cell) not in lab.answers:
            yield f"Cell {number} of {lab.source}", cell.source, cell.cell_type == "code"
    for path, content in tree(release, str(lab.source.parent)):
        if not path.endswith(".ipynb"):
            yield path, content.decode(errors="replace"), path.endswith(".py")


def _lines(code: str) -> list[str]:
    """The lines of some code, without comments and spacing."""
    lines = ("".join(line.partition("#")[0].split()) for line in code.splitlines())
    return list(filter(None, lines))
