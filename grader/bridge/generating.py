"""nbgrader's generation of a release and a solution, in a scratch folder, with no gradebook."""

import copy
import logging
from pathlib import Path
from urllib.parse import unquote

from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.converters import BaseConverter, GenerateAssignment, GenerateSolution
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import SaveCells
from nbgrader.utils import is_solution

from course_lib.errors import CourseError
from grader.course import Course, folder_of


def generate_release(course: Course, name: str, scratch: Path) -> dict[str, NotebookNode]:
    """Writes scratch/NAME/. Returns each notebook as nbgrader would enter it in the gradebook."""
    notebooks: dict[str, NotebookNode] = {}

    def keep(notebook: NotebookNode, resources: dict) -> tuple[NotebookNode, dict]:
        notebooks[resources["nbgrader"]["notebook"]] = copy.deepcopy(notebook)
        return notebook, resources

    converter = _converter(GenerateAssignment, course, name, release_directory=str(scratch))
    steps = converter.preprocessors
    converter.preprocessors = [
        *(keep if _saves_cells(step) else step for step in steps),
        _without_leftovers,
    ]
    _run(converter, name)
    return notebooks


def generate_solution(course: Course, name: str, scratch: Path) -> None:
    _run(_converter(GenerateSolution, course, name, solution_directory=str(scratch)), name)


def _without_leftovers(notebook: NotebookNode, resources: dict) -> tuple[NotebookNode, dict]:
    """Removes the pictures and metadata of answers, which nbgrader leaves in the cells."""
    notebook.metadata.pop("widgets", None)  # their saved state holds outputs
    for cell in notebook.cells:
        if is_solution(cell):
            kept = cell.metadata.keys() & {"nbgrader", "deletable"}
            cell.metadata = NotebookNode({key: cell.metadata[key] for key in sorted(kept)})
        attachments = cell.pop("attachments", {})
        text = unquote(cell.source)
        if shown := {n: data for n, data in attachments.items() if f"attachment:{n}" in text}:
            cell.attachments = shown
    return notebook, resources


def _saves_cells(step: object) -> bool:
    return step is SaveCells or str(step).endswith(".SaveCells")  # a config may name it in text


def _converter(kind: type, course: Course, name: str, **output: str) -> BaseConverter:
    only = {"assignment_id": name, "student_id": ".", "notebook_id": "*"}
    directory = CourseDirectory(config=course.config, root=course.directory.root, **only, **output)
    converter = kind(coursedir=directory, config=course.config, log=logging.getLogger(__name__))
    converter.exporter_class = NotebookExporter  # the configured one leads back to the build
    return converter


def _run(converter: BaseConverter, name: str) -> None:
    """Runs one of nbgrader's converters, and lets a failure through with its cause."""

    def convert_notebooks() -> None:
        BaseConverter.init_assignment(converter, name, ".")  # copies the other files
        source = folder_of(converter.coursedir, "source", name)
        (paths,) = converter.assignments.values()
        for path in sorted(paths):
            try:
                converter.convert_single_notebook(path)
            except OSError:
                raise
            except Exception as error:
                cause = str(error).strip().split("\n")[0]
                where = source / Path(path).name
                raise CourseError(f"nbgrader cannot build {where}: {cause}") from error
        converter.set_permissions(name, ".")

    converter.convert_notebooks = convert_notebooks
    converter.start()
