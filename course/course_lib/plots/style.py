"""What all pictures share."""

import base64
import io
import warnings
from collections.abc import Sequence
from html import escape
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#E69F00"
BLUE, ORANGE, GREEN, _, SKY, _ = COLOURS
GREY, PALE = "#666666", "#DDDDDD"
SCREEN_DPI = 90


class Picture(Figure):
    """A figure on its own white ground, so that it reads the same in a dark theme."""

    alt = ""  # left empty, the alt text is made of what each panel shows

    def png(self, dpi: float = 1.5 * SCREEN_DPI, compression: int = 6) -> bytes:
        buffer, options = io.BytesIO(), {"compress_level": compression}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # drawn as an empty box
            self.savefig(buffer, format="png", dpi=dpi, facecolor="white", pil_kwargs=options)
        return buffer.getvalue()

    def bundle(self, **options: Any) -> dict[str, str]:
        """The picture in the forms that a notebook shows. Only the HTML form can carry alt text."""
        png = base64.b64encode(self.png(**options)).decode()
        alt = self.alt or ". ".join(filter(None, [self.get_suptitle(), *map(_describe, self.axes)]))
        width = round(self.get_figwidth() * SCREEN_DPI)
        html = f'<img alt="{escape(alt)}" width="{width}" src="data:image/png;base64,{png}">'
        return {"text/plain": alt, "text/html": html, "image/png": png}

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return self.bundle()


def _describe(panel: Axes) -> str:
    """A panel's titles, and then its own label, or else the numbers of its lines and bars."""
    if panel.get_label() == "<colorbar>" or not (panel.axison or panel.get_label()):
        return ""
    axis_names = " by ".join(filter(None, [panel.get_ylabel(), panel.get_xlabel()]))
    facts = [panel.get_title("left"), axis_names, str(panel.get_label())]
    artists: list[Any] = [] if panel.get_label() else [*panel.lines, *panel.containers]
    for artist in artists:
        name = "" if artist.get_label().startswith("_") else f"{artist.get_label()}: "
        if isinstance(artist, BarContainer):
            facts.append(name + ", ".join(f"{bar.get_height():.3g}" for bar in artist))
        elif isinstance(artist, Line2D) and len(points := np.asarray(artist.get_xydata())):
            shown = points[np.unique(np.linspace(0, len(points) - 1, 7).astype(int))]
            if artist.get_transform() is panel.transData:
                facts.append(name + ", ".join(f"{y:.3g} at {x:.4g}" for x, y in shown))
            else:  # a rule across the whole panel
                facts.append(f"{name}a line at {points[0, int(points[0, 1] == points[-1, 1])]:.3g}")
    return ". ".join(filter(None, facts))


def panels(
    columns: int = 1,
    rows: int = 1,
    size: tuple[float, float] = (8.5, 3.0),
    layout: Literal["constrained"] | None = "constrained",
    **options: Any,
) -> tuple[Picture, list[Axes]]:
    picture = Picture(figsize=size, layout=layout)
    axes = list(picture.subplots(rows, columns, squeeze=False, **options).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_prop_cycle(color=COLOURS)
    return picture, axes


def label(panel: Axes, title: str, x: str, y: str) -> None:
    panel.set_title(title, fontsize=10.5, loc="left", parse_math=False)
    panel.set(xlabel=x, ylabel=y)
    if panel.get_legend_handles_labels()[0]:
        panel.legend(frameon=False, fontsize=8.5)


def number_grid(
    panel: Axes,
    values: ArrayLike,
    rows: Sequence[str] | None = None,
    signed: bool = False,
    top: float = 0,
) -> None:
    """A small matrix as coloured, numbered cells. NaN leaves a cell blank."""
    values = np.asarray(values, dtype=float)
    top = max(np.nanmax(np.abs(values)), top, 1e-9)
    colours = "PuOr_r" if signed else "Blues"
    panel.imshow(values, cmap=colours, vmin=-top if signed else 0, vmax=top, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            ink = "white" if abs(value) > 0.6 * top else "black"
            panel.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, size=8.5)
    lines = (", ".join(f"{value:.2f}".replace("nan", "blank") for value in row) for row in values)
    panel.set(label="Row by row: " + "; ".join(lines), xticks=range(values.shape[1]))
    panel.set_yticks(range(values.shape[0]), rows)


def smoothed(values: Sequence[float], window: int = 10) -> np.ndarray:
    """The mean of each value and the few before it."""
    totals = np.concatenate([[0], np.cumsum(values)])
    ends = np.arange(1, len(totals))
    starts = np.maximum(ends - window, 0)
    return (totals[ends] - totals[starts]) / (ends - starts)


def visible(text: str) -> str:
    marks = {" ": "␣", "\n": "↵"}
    return "".join(marks.get(c, c if c.isprintable() else "?") for c in text)


def box(panel: Axes, x: float, y: float, text: str, colour: str) -> None:
    """A labelled box of a diagram."""
    frame = {"boxstyle": "round,pad=0.35", "fc": colour, "ec": "none"}
    ink = "black" if colour == PALE else "white"
    panel.text(x, y, text, ha="center", va="center", bbox=frame, color=ink, zorder=3)
