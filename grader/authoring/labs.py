"""A lab as its source notebook defines it: exercises with their answers, and written questions."""

import re
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import is_grade, is_solution

from course_lib.errors import CourseError
from grader.authoring.distribution import SHIPPED
from grader.course import folder_of, notebook_of

TEST_PREFIX = "test_"
_LAB_MARK = re.compile(rb"\bgrader\.guard\b")


@dataclass(frozen=True)
class Lab:
    id: str
    answers: dict[str, str]  # exercise -> its solution cell
    points: dict[str, float]  # exercise -> points
    questions: dict[str, float]  # grade id -> points
    cell_ids: frozenset[tuple[str, bool, bool]]  # (grade id, graded, a solution), as nbgrader keeps
    root: Path  # of the course
    source: Path  # the notebook
    release: Path  # the lab's own folder there

    @property
    def exercises(self) -> Path:
        """The folder of probes.

        A course of release 0.1.0 uses the package's until it is upgraded.
        """
        own = self.root / "exercises"
        return own if own.is_dir() else SHIPPED / "exercises"

    @property
    def max_scores(self) -> dict[str, float]:
        """The points of each exercise and question, by grade id."""
        return {TEST_PREFIX + name: points for name, points in self.points.items()} | self.questions

    @property
    def max_total(self) -> float:
        return sum(self.max_scores.values())


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (OSError, ValueError, nbformat.ValidationError) as error:
        raise CourseError(f"{path} cannot be read: {error}") from error


def notebook_bytes(notebook: NotebookNode) -> bytes:
    """The notebook's file, as JupyterLab would save it."""
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell ids
    _, sound = nbformat.validator.normalize(notebook)
    return (nbformat.writes(sound) + "\n").encode()


def lab_ids(course: CourseDirectory) -> list[str]:
    """The assignments that this grader marks. Any others in the course are left to nbgrader."""
    folders = sorted(folder_of(course, "source", ".").glob("*/"))
    notebooks = {folder.name: notebook_of(course, "source", folder.name) for folder in folders}
    return [
        lab
        for lab, path in notebooks.items()
        if path.is_file() and _LAB_MARK.search(path.read_bytes())
    ]


def grade_id(cell: NotebookNode) -> str:
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")


def load_lab(course: CourseDirectory, lab: str) -> Lab:
    if lab not in (known := lab_ids(course)):
        raise CourseError(
            f"There is no lab {lab!r} here. The labs are: {', '.join(known) or 'none'}."
        )
    path = notebook_of(course, "source", lab)
    cells = [cell for cell in read_notebook(path).cells if grade_id(cell)]
    answers, points, questions = {}, {}, {}
    for cell in cells:
        name, worth = grade_id(cell), cell.metadata.nbgrader.get("points", 0)
        if is_grade(cell) and is_solution(cell) and cell.cell_type == "markdown":
            questions[name] = float(worth)
        elif is_grade(cell):
            points[name.removeprefix(TEST_PREFIX)] = float(worth)
        elif is_solution(cell):
            answers[name] = cell.source
    graded = {grade_id(cell) for cell in cells if is_grade(cell)} - questions.keys()
    if unpaired := graded ^ {TEST_PREFIX + name for name in answers}:
        raise CourseError(
            f"In {path}, each solution cell NAME needs one test cell {TEST_PREFIX}NAME. "
            f"Missing or unmatched: {', '.join(sorted(unpaired))}. Remove an exercise's two cells "
            "together, or add one with `lmgrader new`."
        )
    ids = frozenset((grade_id(c), bool(is_grade(c)), bool(is_solution(c))) for c in cells)
    return Lab(
        lab,
        answers,
        points,
        questions,
        ids,
        Path(course.root),
        path,
        folder_of(course, "release", lab),
    )
