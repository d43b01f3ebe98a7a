"""What the arms of lab 6 got for their compute."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from course_lib.plots.style import BLUE, COLOURS, GREY, ORANGE, PALE, Picture, label, panels
from course_lib.training.page_arms import PageArm, shared_seeds

MARKERS = "D^v+x*"


def _looks(line: Mapping[str, PageArm], arms: Mapping[str, PageArm]) -> dict[str, dict]:
    """A colour and a marker for each arm."""
    looks = zip(arms, cycle(COLOURS), cycle(MARKERS))
    plain = {name: {"color": GREY, "marker": "o"} for name in line}
    return plain | {name: {"color": colour, "marker": marker} for name, colour, marker in looks}


def draw_frontier(panel: Axes, line: Mapping[str, PageArm], arms: Mapping[str, PageArm]) -> None:
    seeds, looks = shared_seeds([*line.values(), *arms.values()]), _looks(line, arms)
    paired = {name: arm.on(seeds) for name, arm in {**line, **arms}.items()}
    places = {name: (arm.flops / 1000, arm.loss) for name, arm in paired.items()}
    points = sorted(places[name] for name in line)
    panel.plot(*np.transpose(points), "o-", color=GREY, label="No nulls")
    for name in line:
        panel.annotate(name, places[name], (6, 6), textcoords="offset points", color=GREY, size=9)
    for name in arms:  # hollow, since arms of equal cost can land on one another
        panel.plot(*places[name], ls="", ms=9, mew=1.8, mfc="none", label=name, **looks[name])
    panel.margins(x=0.12, y=0.12)
    title = f"Mean of {len(seeds)} seeds: lower and further left is better"
    label(panel, title, "thousand FLOPs per patch, whole model", "held-out loss on characters")
    panel.legend(frameon=False, fontsize=8.5, loc="upper right")


def frontier(line: Mapping[str, PageArm], arms: Mapping[str, PageArm] | None = None) -> Picture:
    """Loss against realised FLOPs: the line of models without nulls, and other arms against it."""
    picture, (means, each) = panels(2, size=(9, 4.2), sharey=True, width_ratios=[5, 3])
    arms = arms or {}
    draw_frontier(means, line, arms)
    everyone, looks = {**line, **arms}, _looks(line, arms)
    seeds = shared_seeds(everyone.values())
    losses = {name: arm.on(seeds).losses for name, arm in everyone.items()}
    each.plot(list(losses.values()), color=PALE, lw=1)
    for place, name in enumerate(losses):
        each.plot([place] * len(seeds), losses[name], ls="", ms=5, **looks[name])
    names = [name.partition(":")[0] for name in losses]
    each.set_xticks(range(len(names)), names, rotation=35, ha="right", size=8.5)
    figures = (f"{name}: {', '.join(f'{x:.3f}' for x in row)}" for name, row in losses.items())
    each.set_label("; ".join(figures))
    label(each, "Each seed, joined by a line", "", "")
    return picture


def gain_by_blanks(pairs: Mapping[float, tuple[PageArm, PageArm]]) -> Picture:
    """By share of blanks: the baseline, and the null arm."""
    picture, (gain, spending) = panels(2, size=(8.5, 3.2), sharex=True)
    seeds, shares = shared_seeds(arm for pair in pairs.values() for arm in pair), sorted(pairs)
    baselines, nulls = ([pairs[share][side].on(seeds) for share in shares] for side in (0, 1))
    gains = np.array([arm.losses for arm in baselines]) - [arm.losses for arm in nulls]
    gain.plot(shares, gains.mean(axis=1), color=BLUE, label=f"mean of {len(seeds)} seeds")
    gain.scatter(np.repeat(shares, len(seeds)), gains, 30, "none", edgecolors=BLUE, label="a seed")
    gain.axhline(0, color=GREY, ls=":")
    label(gain, "The gain", "share of blanks", "baseline's loss − null's")
    for arms, name, style, colour in (
        (nulls, "null arm", "o-", ORANGE),
        (baselines, "baseline", "s--", GREY),
    ):
        used = [arm.mean("character_experts") for arm in arms]
        spending.plot(shares, used, style, color=colour, label=name)
    spending.set(xticks=shares, ylim=(0, None))
    spending.xaxis.set_major_formatter(PercentFormatter(1))
    label(spending, "What a character gets", "share of blanks", "routed experts")
    return picture


def experts_per_patch(arms: Mapping[str, PageArm]) -> Picture:
    """How many experts a layer gives to characters and to blanks, over all seeds and layers."""
    picture, axes = panels(len(arms), size=(8.5, 3.2), sharey=True)
    for panel, (name, arm) in zip(axes, arms.items(), strict=True):
        rows = [run.telemetry[-1] for run in arm.runs.values()]
        counts = {
            kind: np.sum([row[f"{kind}_counts"] for row in rows], axis=0)
            for kind in ("character", "blank")
        }
        both = counts["character"] + counts["blank"]
        used = np.arange(len(both))
        for (kind, count), shift, colour in zip(
            counts.items(), (-0.2, 0.2), (ORANGE, BLUE), strict=True
        ):
            panel.bar(used + shift, count / count.sum(), 0.4, color=colour, label=f"{kind}s")
        panel.set(xticks=used, ylim=(0, 1))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        title = f"{name}\n{(both[0] + both[-1]) / both.sum():.0%} take all or none"
        label(panel, title, "routed experts in one layer", "share of that kind of patch")
    return picture
