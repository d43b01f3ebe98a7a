"""Several runs of `lmcourse train`, by what each got for the compute that it really used."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from textwrap import fill
from typing import Any

from course_lib.plots.curves import DASHES, LOSS
from course_lib.plots.style import COLOURS, Picture, label, panels
from course_lib.training.long_runs.settings import FREE_ON_RESUME
from course_lib.training.telemetry import Row

PASSES_PER_STEP = 3  # the backward pass costs as much as two forward ones
NOT_A_DIFFERENCE = FREE_ON_RESUME | {"seed"}


@dataclass(frozen=True)
class RunCurve:
    name: str
    settings: dict[str, Any]
    flops: list[float]  # spent in training, up to each evaluation
    losses: list[float]  # held out

    @classmethod
    def of(cls, name: str, settings: dict[str, Any], rows: Sequence[Row]) -> "RunCurve":
        tokens = settings["batch"] * settings["context"]
        spent = accumulate(PASSES_PER_STEP * tokens * row["flops_per_token"] for row in rows)
        evaluated = [(f, row) for f, row in zip(spent, rows, strict=True) if "val_loss" in row]
        evaluated = evaluated[1:] or evaluated  # the untrained model's loss would dwarf the rest
        return cls(name, settings, [f for f, _ in evaluated], [r["val_loss"] for _, r in evaluated])


def arms(runs: Sequence[RunCurve]) -> dict[str, list[RunCurve]]:
    """The runs, grouped so that each group differs in its seeds only, by what sets it apart."""
    differing = [
        name
        for name, value in runs[0].settings.items()
        if name not in NOT_A_DIFFERENCE and any(run.settings[name] != value for run in runs)
    ]
    groups: dict[str, list[RunCurve]] = {}
    for run in runs:
        title = ", ".join(f"{name}={run.settings[name]}" for name in differing)
        groups.setdefault(title or "the same settings", []).append(run)
    return groups


def comparison_page(runs: Sequence[RunCurve]) -> Picture:
    picture, (whole, best) = panels(2, size=(9.5, 4.6), width_ratios=[3, 2])
    for number, (title, group) in enumerate(arms(runs).items()):
        style: dict = {"color": COLOURS[number % len(COLOURS)], "marker": "os^Dv"[number % 5]}
        for run in group:
            spent, lowest = [flops / 1e12 for flops in run.flops], min(run.losses)
            (line,) = whole.plot(spent, run.losses, ls=DASHES[number % 4], lw=1, ms=3, **style)
            best.plot(spent[run.losses.index(lowest)], lowest, ms=8, fillstyle="none", **style)
        line.set_label(fill(f"{title} ({', '.join(run.name for run in group)})", 110))
    label(whole, "In the course of training", "TFLOPs spent in training", f"held-out {LOSS}")
    label(best, "Each run at its best", "TFLOPs spent by then", "held-out loss")
    best.margins(y=0.12)
    for panel in (whole, best):  # from 0, or a thousandth more compute would look like a lot
        panel.set_xlim(0, 1.05 * max(run.flops[-1] for run in runs) / 1e12)
    whole.legend().remove()
    legend = picture.legend(*whole.get_legend_handles_labels(), loc="outside lower center")
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a folder's name may hold a $
    return picture
