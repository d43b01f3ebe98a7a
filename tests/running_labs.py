"""Running a whole lab in a kernel."""

from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from grader.site.lab_page import lab_page
from secrets_of_labs import secrets_in

# Every run takes three steps, and every sample and held-out text is short.
SHORT = """
from dataclasses import replace
from course_lib.training import gpt_runs, page_runs, small_runs
from course_lib.training.recipe import Recipe
from course_lib.widgets import progress

Recipe.__post_init__ = lambda self: vars(self).update(steps=3, warmup_steps=1)
progress.run_gpt = lambda m, d, s, *a, **k: gpt_runs.run_gpt(m, d, replace(s, steps=3), *a, **k)
page_runs.HELD_OUT_CHARACTERS = 200
"""
SHORTER_TEXTS = {
    "length=600": "length=20",
    "= corpus[:cut], corpus[cut:]": "= corpus[:cut], corpus[-2000:]",
    "held_out[:12_000]": "held_out[:500]",
}


def shorten(content):
    next(cell for cell in content.cells if cell.cell_type == "code").source += SHORT
    for cell in content.cells:
        for old, new in SHORTER_TEXTS.items():
            cell.source = cell.source.replace(old, new)


def outputs_of(content, folder, **options):
    resources = {"metadata": {"path": folder}}
    NotebookClient(content, timeout=900, resources=resources, **options).execute()
    return [output for cell in content.cells for output in cell.get("outputs", [])]


def require_no_secret_on_its_page(solution):
    """The site shows the outputs of a solution that has run, under the released cells."""
    shown = new_notebook(
        cells=[new_code_cell("pass", outputs=c.get("outputs", [])) for c in solution.cells]
    )
    assert not secrets_in(lab_page(shown)["index.md"].decode())


def text_of(outputs):
    return "\n".join(
        o.get("text") or "\n".join(o.get("traceback", [])) or o["data"]["text/plain"]
        for o in outputs
    )
