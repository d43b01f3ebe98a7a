"""Running a lab with its answers filled in, to get the site's figures and printouts."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

import course_lib
from course_lib.data.downloads import cache_folder
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.distribution import package_files, tree
from grader.authoring.labs import Lab, grade_id, notebook_bytes, read_notebook
from grader.authoring.leaks import refuse_answers_in

KEPT_RUNS = ".site-runs"
SEED = 0


def with_demonstrations(lab: Lab, say: Callable[[str], None]) -> NotebookNode:
    """The released notebook, with the outputs that its demonstrations give for the answers.

    A lab is run again only if its code, its files, the library or the downloads have changed.
    """
    released, solved = (read_notebook(lab.release / lab.source.name) for _ in range(2))
    for cell in solved.cells:
        cell.source = lab.answers.get(grade_id(cell), cell.source)
    try:
        solved = read_notebook(_kept_run(lab, solved))
    except CourseError:  # there is none, or it is damaged
        say(f"Running {lab.id}, for its figures.")
        _run(lab, solved)
        shutil.rmtree(lab.root / KEPT_RUNS / lab.id, ignore_errors=True)
        write_atomically(_kept_run(lab, solved), notebook_bytes(solved))
    _copy_outputs(lab, solved, released)
    return released


def _copy_outputs(lab: Lab, solved: NotebookNode, released: NotebookNode) -> None:
    """Copies what the demonstrations showed, and nothing from an exercise's own cells."""
    for cell, ran in zip(_code_cells(released), _code_cells(solved), strict=True):
        if not grade_id(cell) and f'summary("{lab.id}")' not in cell.source:
            cell.outputs = [output for output in ran.outputs if _is_for_readers(output)]
    texts = (
        (f"The output of cell {number} of {lab.source}", text, False)
        for number, cell in enumerate(released.cells, 1)
        for output in cell.get("outputs", [])
        for text in [output.get("text", ""), *output.get("data", {}).values()]
        if isinstance(text, str)
    )
    refuse_answers_in(lab, released.cells, list(texts))


def _code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _is_for_readers(output: NotebookNode) -> bool:
    """Warnings name this computer's files, and `yours` speaks to the student who runs the cell."""
    if output.output_type == "stream":
        return output.name == "stdout"
    said = output.get("data", {}).get("text/plain", "")
    return output.output_type != "error" and not said.startswith("This uses your own")


def _kept_run(lab: Lab, solved: NotebookNode) -> Path:
    code = [cell.source for cell in _code_cells(solved)]
    beside = [file for file in tree(lab.release, "") if not file[0].endswith(".ipynb")]
    library = [file for file in package_files(course_lib).items() if "/checks/" not in file[0]]
    downloads = sorted(cache_folder().glob("*/*.safetensors"))
    digest = hashlib.sha256(repr([code, beside, library, downloads]).encode()).hexdigest()
    return lab.root / KEPT_RUNS / lab.id / f"{digest[:16]}.ipynb"


def _run(lab: Lab, solved: NotebookNode) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(lab.release, Path(scratch, lab.id))
        client = NotebookClient(
            solved,
            timeout=None,
            resources={"metadata": {"path": folder}},
            extra_arguments=["--log-level=ERROR"],
            coalesce_streams=True,
        )
        try:
            client.execute(env=os.environ | {"LMCOURSE_SEED": str(SEED)})
        except (CellExecutionError, DeadKernelError) as error:
            raise CourseError(f"{lab.id} does not run with its own answers.\n{error}") from None
