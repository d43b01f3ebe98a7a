"""Pages, and where a model spends its compute on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from torch import Tensor

from course_lib.data.pages import BLANK, PATCH, SIDE, SYMBOLS, typed_page
from course_lib.plots.style import BLUE, GREY, ORANGE, PALE, Picture, label, panels
from course_lib.training.page_runs import WATCHED_TEXT, held_out_pages, read
from course_lib.training.small_runs import SmallRun

COMPUTE_COLOURS = colormaps["cividis"]
EXPERTS = "routed experts used"


def _image(page: Tensor) -> np.ndarray:
    """(patches, pixels) -> (rows, columns) of ink."""
    rows = page.view(SIDE, SIDE, PATCH, PATCH).transpose(1, 2)
    return rows.reshape(SIDE * PATCH, SIDE * PATCH).clamp(0, 1).numpy()


def _show(panel: Axes, image: np.ndarray, title: str, alt: str, grid: str) -> None:
    panel.imshow(image, extent=(0, SIDE, SIDE, 0), interpolation="nearest")
    panel.hlines(range(SIDE + 1), 0, SIDE, color=grid, lw=0.6, clip_on=False)
    panel.vlines(range(SIDE + 1), 0, SIDE, color=grid, lw=0.6, clip_on=False)
    panel.set_axis_off()
    panel.set_label(alt)
    label(panel, title, "", "")


def _lines(labels: Tensor) -> list[str]:
    return ["".join(SYMBOLS[index] for index in row) for row in labels.view(SIDE, SIDE)]


def _words(labels: Tensor) -> str:
    return " ".join(" ".join(_lines(labels)).split())


def draw_page(panel: Axes, page: Tensor, labels: Tensor, title: str) -> None:
    alt = f"{int((labels != BLANK).sum())} of {len(labels)} patches hold a character: "
    _show(panel, np.dstack([1 - _image(page)] * 3), title, alt + _words(labels), PALE)


def draw_map(
    panel: Axes, page: Tensor, labels: Tensor, experts: Tensor, most: int, title: str
) -> None:
    """The page, with each patch coloured by its (patches,) count of experts."""
    shade = np.kron((experts / most).view(SIDE, SIDE).numpy(), np.ones((PATCH, PATCH)))
    ink = (1.3 * _image(page) - 0.2).clip(0, 1)[..., None]  # without the noise
    image = COMPUTE_COLOURS(shade)[..., :3] * (1 - ink) + (shade < 0.5)[..., None] * ink
    _show(panel, image, title, f"Routed experts: {_spending(labels, experts)}", "white")


def _spending(labels: Tensor, experts: Tensor) -> str:
    kinds = {"a character": experts[labels != BLANK], "a blank": experts[labels == BLANK]}
    return ", ".join(f"{used.mean():.1f} on {kind}" for kind, used in kinds.items() if len(used))


def add_scale(picture: FigureBase, beside: list[Axes], most: int, **options: Any) -> None:
    colours = ScalarMappable(Normalize(0, most), COMPUTE_COLOURS)
    ticks = range(0, most + 1, max(most // 4, 1))
    options.setdefault("shrink", 0.8)
    picture.colorbar(colours, ax=beside, label=EXPERTS, ticks=ticks, **options)


def example_pages(*blank_shares: float) -> Picture:
    picture, axes = panels(len(blank_shares), size=(2.85 * len(blank_shares), 3.1))
    for number, (panel, share) in enumerate(zip(axes, blank_shares, strict=True)):
        pages, labels = held_out_pages(share)
        off_share = ((labels == BLANK).float().mean(dim=1) - share).abs()
        typical = off_share.argsort(stable=True)[number]
        draw_page(panel, pages[typical], labels[typical], f"Share of blanks: {share:.0%}")
    return picture


def _recorded_maps(run: SmallRun) -> dict[int, Tensor]:
    rows = (row for row in run.telemetry if "compute_map" in row)
    return {row["step"]: torch.tensor(row["compute_map"]) for row in rows}


def maps_so_far(runs: Mapping[tuple[str, int], SmallRun]) -> Picture:
    """Draws the latest map of each arm's newest run, while `Experiment.train` is at work."""
    newest = {name: run for (name, _), run in runs.items() if _recorded_maps(run)}
    page, labels, _ = typed_page(WATCHED_TEXT)
    columns = max(len(newest), 2)
    picture, axes = panels(columns, size=(3.6 * columns, 3.1))
    for panel in axes:
        panel.set_axis_off()
    most = max(run.model.config.top_k for run in runs.values())
    for panel, (name, run) in zip(axes, newest.items(), strict=False):
        step, experts = _recorded_maps(run).popitem()
        title = f"{name}\nseed {run.recipe.seed}, step {step}"
        draw_map(panel, page, labels, experts, most, title)
        add_scale(picture, [panel], most)
    return picture


def map_forming(runs: Mapping[str, SmallRun]) -> Picture:
    """One row for each run: the same page's map at five moments of training."""
    page, labels, _ = typed_page(WATCHED_TEXT)
    picture = Picture(figsize=(9.5, 2.3 * len(runs)), layout="constrained")
    rows = picture.subfigures(len(runs), 1, squeeze=False).flat
    most = max(run.model.config.top_k for run in runs.values())  # one scale for all rows
    for row, (name, run) in zip(rows, runs.items(), strict=True):
        maps, axes = list(_recorded_maps(run).items()), list(row.subplots(1, 5))
        row.suptitle(name, x=0.005, ha="left", fontsize=10.5, fontweight="bold")
        for panel, progress in zip(axes, (0, 0.06, 0.12, 0.3, 1), strict=True):
            step, experts = maps[round(progress * (len(maps) - 1))]
            draw_map(panel, page, labels, experts, most, f"step {step}")
            panel.set_label(f"{name}: {panel.get_label()}")
        add_scale(row, axes, most, pad=0.015)
    return picture


def typed_map(runs: Mapping[float, SmallRun], rho: float, text: str) -> Picture:
    """`text` under the model that was trained with this rho, beside what each rho led to."""
    (page, labels, notes), model = typed_page(text), runs[rho].model
    reading = read(model, page[None])
    experts, most = reading.experts[0], model.config.top_k
    picture, (left, right) = panels(2, size=(8.5, 3.7))
    title = f"ρ = {rho:g}: {_spending(labels, experts)}"
    draw_map(left, page, labels, experts, most, title)
    add_scale(picture, [left], most, location="left")
    rhos = sorted(runs)
    for score, name, style, colour in (
        ("character_experts", "a character", "o-", ORANGE),
        ("blank_experts", "a blank", "s--", BLUE),
        ("experts", "realised mean", ".-", GREY),
    ):
        used = [runs[each].telemetry[-1][score] for each in rhos]
        right.plot(rhos, used, style, color=colour, label=name)
    right.plot(rhos, [most * each for each in rhos], ":", color=GREY, label="target mean, kρ")
    right.axvline(rho, color=PALE, lw=8, zorder=0)
    right.set_xticks(rhos, [f"{each:g}" for each in rhos])
    right.set_ylim(0, most * 1.05)
    loss = runs[rho].telemetry[-1]["character_loss"]
    label(
        right,
        f"On held-out pages: loss {loss:.2f} (one seed)",
        "ρ in training",
        "experts per patch",
    )
    right.legend(fontsize=8.5, loc="lower right", edgecolor="none", framealpha=1)
    heading = f"It reads “{_words(reading.logits[0].argmax(dim=1))}”"
    heading += f"\n({'; '.join(notes)})" if notes else ""
    picture.suptitle(heading, x=0.01, ha="left", fontsize=10.5, parse_math=False)
    return picture


def influence(tables: Mapping[str, Tensor]) -> Picture:
    """Draws (time, time) tables, true where replacing the column's patch reroutes the row's."""
    picture, axes = panels(len(tables), size=(4 * len(tables), 4.1))
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        rows, columns = table.nonzero().T
        later = columns > rows
        panel.plot([0, len(table)], [0, len(table)], color=PALE, zorder=0)
        panel.scatter(columns[~later], rows[~later], 9, BLUE, marker="s", lw=0)
        panel.scatter(columns[later], rows[later], 16, ORANGE, marker="x", lw=1.2)
        panel.set(xlim=(-1, len(table)), ylim=(len(table), -1), aspect="equal")
        panel.set_label(f"{int((~later).sum())} marks on or below the diagonal")
        title = f"{name}\n{int(later.sum())} leaks (×) from a later patch"
        label(panel, title, "patch replaced", "patch whose experts changed")
    return picture
