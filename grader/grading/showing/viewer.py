"""The text, pictures and outputs of one notebook's cells, as safe HTML."""

import base64
import mimetypes
import re
from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from course_lib.checks.finding.notebook_file import MAX_BYTES, Cell, storable
from course_lib.checks.finding.written import StudentCell, Written
from grader.grading.showing.markdown import unsafe_html
from grader.grading.showing.sanitising import note, sanitised, verbatim

MAX_OUTPUTS = 100  # of one cell
MAX_TEXT = 20_000  # characters of one printout
MAX_MARKUP = 100_000  # characters of Markdown or HTML in one piece, pictures aside
MAX_NOTEBOOK_MARKUP = 1_000_000
MAX_DOCUMENT = 5_000_000  # bytes
MAX_DISPLAYED = 100  # formulas in one piece: the parser's time grows with their square

PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
DATA_URI = re.compile(r"data:image/(?:png|jpeg|gif|webp|svg\+xml);base64,[A-Za-z0-9+/=]+")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_MALFORMED = (TypeError, ValueError, KeyError, AttributeError)


class Viewer:
    def __init__(self, files: Mapping[str, Path] | None = None) -> None:
        """`files` were handed in with the notebook, and are named by their paths from it."""
        self.files = files or {}
        self.markup_left, self.picture_bytes_left = MAX_NOTEBOOK_MARKUP, 2 * MAX_BYTES

    def answer(self, prose: Written, question: str) -> str:
        return "".join(map(self.added, prose.parts(question)))

    def added(self, student_cell: StudentCell) -> str:
        """What the student wrote in a cell, and what came of it."""
        if student_cell.cell.kind == "markdown":
            return self.markdown(student_cell.added, student_cell.cell.attachments)
        return verbatim(student_cell.added) + "".join(self.outputs(student_cell.cell))

    def document(self, name: str, path: Path) -> str:
        """Shows a file that was handed in beside the notebook."""
        heading = note(f"The student also handed in {name}.")
        if path.stat().st_size > MAX_DOCUMENT:
            return heading + note("It is too large for this page. Ask the instructor for it.")
        if picture := self._picture(name, None):
            return f'{heading}<img alt="{escape(name)}" src="{picture}">'
        if path.suffix.lower() in (".txt", ".md", ".tex"):
            return heading + _printout(path.read_text(encoding="utf-8-sig", errors="replace"))
        address = (
            f"data:application/octet-stream;base64,{base64.b64encode(path.read_bytes()).decode()}"
        )
        return f'{heading}<p><a download="{escape(path.name)}" href="{address}">Download it</a></p>'

    def text(self, cell: Cell) -> str:
        if cell.kind == "markdown":
            return self.markdown(cell.source, cell.attachments)
        return verbatim(cell.source)

    def markdown(self, text: str, attachments: Any = None) -> str:
        return self._markup(text, unsafe_html, attachments)

    def outputs(self, cell: Cell) -> list[str]:
        saved = cell.outputs if isinstance(cell.outputs, list) else []
        pieces: list[list[Any]] = []
        for output in saved:
            if pieces and _is_stream(output) and _is_stream(pieces[-1][0]):
                pieces[-1].append(output)
            else:
                pieces.append([output])
        shown = [self._output(piece) for piece in pieces[:MAX_OUTPUTS]]
        if len(pieces) > MAX_OUTPUTS:
            cut = len(pieces) - MAX_OUTPUTS
            shown.append(note(f"{cut:,} more outputs are cut: the limit is {MAX_OUTPUTS} a cell."))
        if not any(shown):
            return []
        # Anyone can type an output into a notebook's file, so none may pass for the grader's own.
        label = "Saved by the student, and not run again:"
        if not cell.execution_count:
            label = "The notebook has no record of running this cell, yet it saved this:"
        frame = '<div style="border-left:3px dashed #767676;padding-left:8px">{}</div>'
        return [frame.format(f"<small>{label}</small>" + storable("".join(shown)))]

    def _output(self, piece: list[Any]) -> str:
        """One output, or a run of printed ones."""
        try:
            match piece[0]:
                case {"output_type": "stream"}:
                    return _printout("".join("".join(output["text"]) for output in piece))
                case {"output_type": "error", "ename": name, "evalue": message} as error:
                    return _printout("\n".join(error.get("traceback") or [f"{name}: {message}"]))
            return self._richest(piece[0]["data"], piece[0].get("metadata") or {})
        except _MALFORMED:
            return note("An output is damaged, and not shown.")

    def _richest(self, data: dict[str, Any], metadata: dict[str, Any]) -> str:
        plain = "".join(data.get("text/plain", ""))
        html = "".join(data.get("text/html", ""))
        kind = next((kind for kind in PICTURE_TYPES if kind in data), None)
        if html and not (kind and "<script" in html):
            return self._markup(html, str)
        if kind:
            about = metadata.get(kind) or {}
            width = f' width="{int(about["width"])}"' if "width" in about else ""
            alt = escape(str(about.get("alt") or plain[:1000] or "A picture"))
            return f'<img alt="{alt}"{width} src="{_data_uri(kind, data[kind])}">'
        if markdown := data.get("text/markdown") or data.get("text/latex"):
            return self.markdown("".join(markdown))
        if any(kind.startswith("application/") for kind in data):
            return _printout(plain) + note("An interactive output is not shown.")
        return _printout(plain)

    def _markup(self, text: str, to_html: Callable[[str], str], attachments: Any = None) -> str:
        inline: dict[str, str] = {}

        def set_aside(found: re.Match[str]) -> str:
            inline[address := f"attachment:inline-{len(inline)}"] = found[0]
            return address

        def picture(address: str) -> str | None:
            uri = inline.get(address) or self._picture(unquote(address), attachments)
            self.picture_bytes_left -= len(uri or "")  # one picture can be shown many times
            return uri if self.picture_bytes_left >= 0 else None

        text = DATA_URI.sub(set_aside, text)
        if len(text) > min(MAX_MARKUP, self.markup_left) or text.count("$$") > 2 * MAX_DISPLAYED:
            return note("This is too long to format, and is shown as typed.") + _printout(text)
        self.markup_left -= len(text)
        return sanitised(to_html(text), picture)

    def _picture(self, address: str, attachments: Any) -> str | None:
        try:
            if address.startswith("attachment:"):
                forms = attachments[address.removeprefix("attachment:")]
                return next((_data_uri(k, forms[k]) for k in PICTURE_TYPES if k in forms), None)
            path, kind = self.files[address.removeprefix("./")], mimetypes.guess_type(address)[0]
            if kind in PICTURE_TYPES and path.stat().st_size < self.picture_bytes_left:
                return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
        except (*_MALFORMED, OSError):
            pass
        return None


def _is_stream(output: Any) -> bool:
    return isinstance(output, dict) and output.get("output_type") == "stream"


def _data_uri(kind: str, saved: str | list[str]) -> str:
    text = "".join(saved)
    # An SVG is saved as text in an output, and as base64 in an attachment.
    content = text.encode() if text.lstrip().startswith("<") else base64.b64decode(text)
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _printout(text: str) -> str:
    lines = _TERMINAL_CODE.sub("", text).split("\n")
    # A progress bar draws over its own line, and the last drawing is what stays.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).rstrip()
    if len(text) <= MAX_TEXT:
        return verbatim(text) if text else ""
    cut = note(f"{len(text) - MAX_TEXT:,} characters are cut here: the limit is {MAX_TEXT:,}.")
    return verbatim(text[: MAX_TEXT // 2]) + cut + verbatim(text[-MAX_TEXT // 2 :])
