"""A lab's copy for Google Colab: the release, with a first cell that fetches the hand-out."""

from pathlib import Path

from jinja2 import Environment, PackageLoader
from nbformat.v4 import new_code_cell

from grader.authoring.labs import notebook_bytes, read_notebook


def colab_copy(release: Path, lab: str, address: str) -> bytes:
    """The released notebook with a first cell that fetches the hand-out, or asks for its upload."""
    template = Environment(loader=PackageLoader("grader")).get_template("colab_cell")
    source = template.render(lab=repr(lab), address=repr(address))
    notebook = read_notebook(release)
    # Colab shows a form's title, and folds its code away.
    notebook.cells.insert(0, new_code_cell(source, id="colab", metadata={"cellView": "form"}))
    return notebook_bytes(notebook)
