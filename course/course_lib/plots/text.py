"""Pictures of text: windows, tokens, next-token chances, and where the compute goes."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from html import escape

import numpy as np
from IPython.display import HTML, Markdown
from matplotlib.axes import Axes
from torch import Tensor

from course_lib.data.characters import CharTokenizer, Tokenizer
from course_lib.models.moe import MoEModel
from course_lib.plots.style import BLUE, COLOURS, ORANGE, PALE, Picture, label, panels, visible
from course_lib.training.measures import experts_used

MAP_COLUMNS, MAP_CHARACTERS = 64, 1000
CHARACTER: dict = {"ha": "center", "va": "center", "family": "monospace", "parse_math": False}


def source_code(*parts: Callable) -> Markdown:
    """The code that really runs, so that a lab cannot show an outdated copy."""
    listings = (f"# {p.__qualname__}\n{textwrap.dedent(inspect.getsource(p))}" for p in parts)
    return Markdown("```python\n" + "\n".join(listings) + "```")


def window(text: str, start: int, context: int) -> Picture:
    picture, (panel,) = panels(size=(8.5, 1.9))
    rows = [("data", 0, 0, len(text), PALE), ("x", start, start, context, BLUE)]
    rows.append(("y", start, start + 1, context, ORANGE))
    for row, (_, left, first, length, colour) in enumerate(rows):
        panel.barh(row, 0.9, 0.8, left + np.arange(length) - 0.45, color=colour, alpha=0.45)
        for column, character in enumerate(text[first : first + length], start=left):
            panel.text(column, row, visible(character), **CHARACTER)
    panel.set_label(
        "; ".join(f"{name}, from {a}: “{text[a : a + n]}”" for name, _, a, n, _ in rows)
    )
    panel.set_yticks(range(3), [row[0] for row in rows])
    panel.set(xticks=range(len(text)), ylim=(2.6, -0.6), xlim=(-0.7, len(text) - 0.3))
    label(panel, "Under each token of x stands the token that followed it", "place in the data", "")
    return picture


def coloured_tokens(text: str, tokenizer: Tokenizer) -> HTML:
    """Shows each token on a tint of its own. Hovering over one shows its id."""
    tokens = tokenizer.encode(text)
    spans = "".join(
        f'<span title="{token}" style="background:{COLOURS[number % len(COLOURS)]}55;'
        f'margin-right:2px;border-radius:3px;padding:2px 0">'
        f"{escape(tokenizer.decode([token]))}</span>"
        for number, token in enumerate(tokens)
    )
    style = "font-family:monospace;white-space:pre-wrap;line-height:1.9"
    return HTML(
        f'<div class="tex2jax_ignore" style="{style}">{spans}  <i>{len(tokens)} tokens</i></div>'
    )


def table(rows: Mapping[str, Mapping[str, float]]) -> HTML:
    """A table of numbers: {row: {column: value}}."""
    return _Table(rows)


class _Table(HTML):
    def __init__(self, rows: Mapping[str, Mapping[str, float]]) -> None:
        def cell(value: float) -> str:
            return f"<td>{value:,}</td>" if isinstance(value, int) else f"<td>{value:z,.3f}</td>"

        head = "".join(f"<th>{escape(name)}</th>" for name in next(iter(rows.values())))
        body = "".join(
            f"<tr><th>{escape(name)}</th>{''.join(map(cell, row.values()))}</tr>"
            for name, row in rows.items()
        )
        super().__init__(f"<table><thead><tr><th></th>{head}</tr></thead>{body}</table>")
        self.rows = rows

    def __repr__(self) -> str:
        return "\n".join(
            f"{name}: " + ", ".join(f"{column} {value:.5g}" for column, value in row.items())
            for name, row in self.rows.items()
        )


def next_token(
    labels: Sequence[str], chances: Tensor, impossible: Sequence[bool], title: str, sample: str
) -> Picture:
    # Fixed margins, and text in place of ticks: those two would take most of each redraw.
    picture = Picture(figsize=(8.5, 3.2))
    panel = picture.add_axes((0.08, 0.38, 0.9, 0.52))
    panel.spines[["top", "right"]].set_visible(False)
    panel.bar(range(len(labels)), chances, color=[ORANGE if i else BLUE for i in impossible])
    for place, name in enumerate(labels):
        panel.text(place, -0.11, visible(name), family="monospace", ha="center", parse_math=False)
    panel.set(xticks=[], ylim=(0, 1), yticks=[0, 0.5, 1])
    panel.xaxis.set_label_coords(0.5, -0.17)
    label(panel, title, "next character", "probability")
    likely = (f"{visible(c)} {p:.2f}" for c, p in zip(labels, chances, strict=True) if p >= 0.005)
    panel.set_label(f"{', '.join(likely)}. A sample: {sample}")
    wrapped = textwrap.fill(sample, 96)
    picture.text(0.03, 0.18, wrapped, family="monospace", va="top", size=9.5, parse_math=False)
    return picture


def _lay_out(pieces: Sequence[str]) -> list[tuple[int, int, str, int]]:
    """(row, column, character, token number) for text that wraps like a terminal's."""
    cells, row, column = [], 0, 0
    for number, piece in enumerate(pieces):
        if column and column + len(piece) > MAP_COLUMNS:
            row, column = row + 1, 0
        for character in piece:
            cells.append((row, column, visible(character), number))
            column += 1
            if character == "\n" or column == MAP_COLUMNS:
                row, column = row + 1, 0
    return cells


def draw_coloured_text(panel: Axes, pieces: Sequence[str], experts: list[float], most: int) -> int:
    """Draws each token on the colour of its number of experts. Returns the number of rows."""
    cells = _lay_out(pieces)
    grid = np.full((cells[-1][0] + 1, MAP_COLUMNS), np.nan)
    for row, column, character, number in cells:
        grid[row, column] = experts[number]
        ink = "white" if experts[number] < most / 2 else "black"
        panel.text(column, row, character, color=ink, size=9, **CHARACTER)
    image = panel.imshow(grid, cmap="cividis", vmin=0, vmax=most, aspect=1.9)
    pairs = zip(pieces, experts, strict=True)
    panel.set_label(", ".join(f"{visible(piece)} {count:.3g}" for piece, count in pairs))
    panel.set_axis_off()
    scale = panel.figure.colorbar(image, ax=panel, location="bottom", shrink=0.45, aspect=30)
    scale.set_ticks(list(range(0, most + 1, max(most // 6, 1))))
    scale.set_label("routed experts used (mean over the layers)")
    return len(grid)


def draw_compute_map(panel: Axes, model: MoEModel, tokenizer: Tokenizer, text: str) -> int:
    """Returns the number of rows drawn. A character that has no token is left out, and named."""
    unknown = set(text) - set(
        tokenizer.characters if isinstance(tokenizer, CharTokenizer) else text
    )
    notes = [f"no token for {visible(''.join(sorted(unknown)[:12]))}"] if unknown else []
    if len(text) > MAP_CHARACTERS:
        notes.append(f"cut at {MAP_CHARACTERS} characters")
    note = f" ({'; '.join(notes)})" if notes else ""
    tokens = tokenizer.encode("".join(c for c in text[:MAP_CHARACTERS] if c not in unknown))
    panel.set_axis_off()
    if not tokens:
        panel.set_label("Write some text")
        label(panel, f"There is no text to map{note}", "", "")
        return 0
    used = experts_used(model, tokens).tolist()
    title = f"Where the compute goes: {np.mean(used):.2f} routed experts per token{note}"
    label(panel, title, "", "")
    pieces = [tokenizer.decode([token]) for token in tokens]
    return draw_coloured_text(panel, pieces, used, model.config.top_k)


def compute_map(model: MoEModel, tokenizer: Tokenizer, text: str) -> Picture:
    picture, (panel,) = panels()
    rows = draw_compute_map(panel, model, tokenizer, text)
    picture.set_size_inches(8.5, 1.25 + 0.26 * rows)
    return picture
