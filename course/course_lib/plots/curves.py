"""Losses and routing over the course of training."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from course_lib.plots.style import BLUE, COLOURS, GREY, ORANGE, Picture, label, panels, smoothed
from course_lib.training.arms import Arm
from course_lib.training.gpt_runs import History
from course_lib.training.recipe import Recipe
from course_lib.training.telemetry import Row

Telemetry = Sequence[Row]
LOSS = "loss (nats per token)"
SHARES = ("null_ratio", "zero_compute_ratio")
DASHES = ("-", "--", "-.", ":")  # so that no line is told from another by colour alone


def loss_curves(histories: Mapping[str, History], vocab_size: int, floor: float) -> Picture:
    """Draws each run's losses between those of a uniform guess and of the best possible model."""
    columns = min(len(histories), 2)
    rows = math.ceil(len(histories) / columns)
    picture, axes = panels(columns, rows, (8.5, 0.7 + 2.5 * rows))
    for panel, (title, history) in zip(axes, histories.items(), strict=False):
        steps, training, validation = np.array(history).T
        panel.plot(steps, training, "o-", color=BLUE, ms=7, mfc="white", label="training")
        panel.plot(steps, validation, "s--", color=ORANGE, ms=3.5, label="validation")
        panel.axhline(math.log(vocab_size), color=GREY, ls="-.", lw=1, label="uniform guess")
        panel.axhline(floor, color=GREY, ls=":", label=f"floor, {floor:.3f}")
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=12))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter("")
        if not np.isfinite([training, validation]).all():
            title += " (NaN not drawn)"
        label(panel, title, "step", "loss (nats, log scale)")
        panel.legend().remove()
    picture.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    for panel in axes[len(histories) :]:
        panel.set_axis_off()
    return picture


def live_losses(runs: Sequence[Sequence[float]], steps: int) -> Picture:
    picture, (panel,) = panels(size=(6.5, 2.2))
    for losses in runs:
        panel.plot(range(1, len(losses) + 1), smoothed(losses), lw=1)
    panel.set_xlim(0, steps)
    label(panel, "", "step", "training loss")
    return picture


def schedule(recipe: Recipe) -> Picture:
    picture, (panel,) = panels(size=(7, 2.6))
    steps = range(recipe.steps * 11 // 10)
    panel.plot(steps, [recipe.lr_at(step) for step in steps])
    panel.axhline(recipe.lr / 10, color=GREY, ls=":", label="a tenth of the peak")
    panel.axvline(recipe.steps, color=GREY, ls="--", lw=1, label="max_steps")
    label(panel, "Warm-up, cosine, floor", "step", "learning rate")
    return picture


def draw_line(panel: Axes, rows: Telemetry, key: str, name: str, number: int = 0) -> None:
    values = smoothed([row[key] for row in rows])
    style: dict = {"ls": DASHES[number % len(DASHES)], "marker": "o" if len(rows) == 1 else ""}
    panel.plot([row["step"] for row in rows], values, label=name, **style)


def draw_null_share(panel: Axes, rows: Telemetry, target: float | None, title: str) -> None:
    draw_line(panel, rows, "null_ratio", "null choices")
    draw_line(panel, rows, "zero_compute_ratio", "tokens with only nulls", 1)
    if target is not None:
        panel.axhline(target, color=GREY, ls=":", label="target for null choices")
    panel.set_ylim(-0.03, 1.03)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    label(panel, title, "step", "share")


def draw_load(panel: Axes, rows: Telemetry, title: str, steps: int = 20) -> None:
    """Draws how often each expert was chosen in the last steps, against its layer's mean."""
    per_layer = "per_layer_expert_counts" in rows[-1]
    recent = [
        r["per_layer_expert_counts"] if per_layer else [r["expert_counts"]] for r in rows[-steps:]
    ]
    counts = np.sum(recent, axis=0)
    load = counts / np.maximum(counts.mean(axis=1, keepdims=True), 1e-9)
    width = 0.8 / len(load)
    for layer, heights in enumerate(load):
        places = np.arange(len(heights)) + (layer + 0.5) * width - 0.4
        panel.bar(places, heights, width, label=f"layer {layer}" if per_layer else "all layers")
    panel.axhline(1, color=GREY, ls=":")
    panel.set(xticks=range(load.shape[1]), ylim=(0, max(4.0, 1.3 * load.max())))
    label(panel, f"{title}: busiest {load.max():.1f} × mean", "expert", "load ÷ layer's mean")
    panel.legend(frameon=False, fontsize=8.5, ncols=3, loc="upper center")


def expert_load(runs: Mapping[str, Telemetry]) -> Picture:
    picture, axes = panels(len(runs), sharey=True)
    for panel, (title, rows) in zip(axes, runs.items(), strict=True):
        draw_load(panel, rows, title)
    return picture


def null_share(runs: Mapping[str, Telemetry], target: float) -> Picture:
    picture, axes = panels(len(runs))
    for panel, (title, rows) in zip(axes, runs.items(), strict=True):
        draw_null_share(panel, rows, target, title)
    return picture


def compared(runs: Mapping[str, Telemetry], **quantities: str) -> Picture:
    """One panel for each telemetry key, with its axis label, and one line for each run."""
    picture, axes = panels(len(quantities))
    for panel, (key, axis_label) in zip(axes, quantities.items(), strict=True):
        for number, (name, rows) in enumerate(runs.items()):
            draw_line(panel, rows, key, name, number)
        label(panel, "", "step", axis_label)
    return picture


def routing_health(runs: Mapping[str, tuple[Telemetry, float]]) -> Picture:
    """One row for each run, given as (telemetry, rho)."""
    picture, axes = panels(2, len(runs), (8.5, 2.4 * len(runs)))
    for number, (title, (rows, rho)) in enumerate(runs.items()):
        nulls, idle = (np.mean([row[key] for row in rows[-20:]]) for key in SHARES)
        ends = f"ends at {nulls:.0%} null, {idle:.0%} only nulls"
        draw_null_share(axes[2 * number], rows, 1 - rho, f"{title} (ρ = {rho:g}): {ends}")
        draw_load(axes[2 * number + 1], rows, "Last 20 steps")
    return picture


def loss_against_flops(arms: Mapping[str, Arm]) -> Picture:
    picture, (whole, end) = panels(2, size=(8.5, 3.4), width_ratios=[3, 2])
    ends = []
    for number, (name, arm) in enumerate(arms.items()):
        spent, losses = (part.numpy() for part in arm.curves())
        colour, marker, x = COLOURS[number % len(COLOURS)], "os^Dv"[number % 5], spent.mean(0) / 1e9
        whole.fill_between(x, losses.min(0), losses.max(0), color=colour, alpha=0.18, lw=0)
        whole.plot(x, losses.mean(0), marker=marker, color=colour, markersize=4, label=name)
        end.plot([number] * len(losses), losses[:, -1], marker, color=colour, fillstyle="none")
        ends.append(f"{name}: {', '.join(f'{loss:.3f}' for loss in losses[:, -1])}")
        end.hlines(losses[:, -1].mean(), number - 0.2, number + 0.2, color=colour)
    label(whole, "Mean, and range over the seeds", "forward GFLOPs in training", f"held-out {LOSS}")
    end.set_label("; ".join(ends))
    end.set_xticks(
        range(len(arms)), [name.partition(":")[0].replace(" ", "\n") for name in arms], size=8.5
    )
    label(end, "At the end: each seed, and the mean", "", "held-out loss")
    return picture
