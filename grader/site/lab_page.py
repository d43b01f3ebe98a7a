"""A notebook as a page of Markdown, with its pictures in files of their own."""

import base64
import re
from collections.abc import Iterator
from html import escape

from nbformat import NotebookNode

from grader.site.demonstrations import SEED

WIDGET = "application/vnd.jupyter.widget-view+json"
ABOUT = (
    "This page is for reading. You work the lab in JupyterLab, where its `check` cells answer you. "
    f"The outputs below are from one run with finished exercises, and the seed {SEED}."
)
CONTROLS = "*In the notebook, sliders or a text box change this picture.*"
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def lab_page(notebook: NotebookNode) -> dict[str, bytes]:
    """index.md and its pictures, by file name."""
    pictures: dict[str, bytes] = {}
    blocks = [block for cell in notebook.cells for block in _cell(cell, pictures)]
    blocks.insert(1, _fenced("{note}", ABOUT))
    return pictures | {"index.md": "\n\n".join(blocks).encode()}


def _cell(cell: NotebookNode, pictures: dict[str, bytes]) -> Iterator[str]:
    if cell.cell_type == "markdown":
        text = cell.source
        for name, forms in cell.get("attachments", {}).items():
            kind, content = next(iter(forms.items()))
            text = text.replace(f"attachment:{name}", f"data:{kind};base64,{content}")
        yield text
    elif cell.cell_type == "code" and cell.source.strip():
        yield _fenced("python", cell.source)
        yield from (_output(output, pictures) for output in cell.outputs)


def _output(output: NotebookNode, pictures: dict[str, bytes]) -> str:
    forms = output.get("data") or {"text/plain": output.get("text", "")}
    text = _TERMINAL_COLOUR.sub("", forms.get("text/plain", ""))
    if WIDGET in forms:
        return CONTROLS
    if "image/png" in forms:
        name = f"figure-{len(pictures) + 1}.png"
        pictures[name] = base64.b64decode(forms["image/png"])
        return f'<img class="plot" src="{name}" alt="{escape(" ".join(text.split()))}">'
    if "text/markdown" in forms:
        return forms["text/markdown"]
    html = forms.get("text/html") or f"<pre>{escape(text.rstrip())}</pre>"
    return _fenced("{raw} html", f'<div class="output">{html}</div>')


def _fenced(kind: str, text: str) -> str:
    """The fence is longer than any run of backticks in the text, which therefore cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{kind}\n{text}\n{fence}"
