"""What the arms of lab 6 got for their compute."""

from collections.abc import Collection, Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from course_lib.plots.style import BLUE, COLOURS, GREY, ORANGE, PALE, Picture, label, panels
from course_lib.training.arms import Arm, paired

MARKERS = "D^vs*p"
FAILED_LOOK = {"color": "black", "marker": "x"}


def _looks(
    line: Mapping[str, Arm], arms: Mapping[str, Arm], failed: Collection[str]
) -> dict[str, dict]:
    """A colour and a marker for each arm."""
    looks = {name: {"color": GREY, "marker": "o"} for name in line}
    for name, colour, marker in zip(arms, cycle(COLOURS), cycle(MARKERS)):
        looks[name] = FAILED_LOOK if name in failed else {"color": colour, "marker": marker}
    return looks


def draw_frontier(
    panel: Axes, line: Mapping[str, Arm], arms: Mapping[str, Arm], failed: Collection[str] = ()
) -> None:
    everyone, looks = paired({**line, **arms}), _looks(line, arms, failed)
    places = {name: (arm.flops / 1000, arm.loss) for name, arm in everyone.items()}
    points = sorted(places[name] for name in line)
    panel.plot(*np.transpose(points), "o-", color=GREY, label="No nulls")
    for name in line:
        panel.annotate(name, places[name], (6, 6), textcoords="offset points", color=GREY, size=9)
    for name in arms:  # hollow, since arms of equal cost can land on one another
        panel.plot(*places[name], ls="", ms=9, mew=1.8, mfc="none", label=name, **looks[name])
    for name in failed:
        panel.annotate("does not count", places[name], (8, -3), textcoords="offset points", size=9)
    panel.margins(x=0.12, y=0.12)
    seeds = len(next(iter(everyone.values())).runs)
    title = f"Mean of {seeds} seed{'s' if seeds > 1 else ''}: lower and further left is better"
    label(panel, title, "thousand FLOPs per patch, whole model", "held-out loss on characters")
    panel.legend(frameon=False, fontsize=8.5, loc="upper right")


def frontier(
    line: Mapping[str, Arm], arms: Mapping[str, Arm] | None = None, failed: Collection[str] = ()
) -> Picture:
    """Loss against realised FLOPs: the line of models without nulls, and other arms against it.

    The arms that are named in `failed` broke a rule, and are crossed out.
    """
    picture, (means, each) = panels(2, size=(9, 4.2), sharey=True, width_ratios=[5, 3])
    arms = arms or {}
    draw_frontier(means, line, arms, failed)
    looks = _looks(line, arms, failed)
    losses = {name: arm.losses for name, arm in paired({**line, **arms}).items()}
    each.plot(list(losses.values()), color=PALE, lw=1)
    for place, name in enumerate(losses):
        each.plot([place] * len(losses[name]), losses[name], ls="", ms=5, **looks[name])
    names = [name.partition(":")[0] for name in losses]
    each.set_xticks(range(len(names)), names, rotation=35, ha="right", size=8.5)
    figures = (f"{name}: {', '.join(f'{x:.3f}' for x in row)}" for name, row in losses.items())
    each.set_label("; ".join(figures))
    label(each, "Each seed, joined by a line", "", "")
    return picture


def gain_by_blanks(pairs: Mapping[float, tuple[Arm, Arm]]) -> Picture:
    """Draws the baseline and the null arm for each share of blanks."""
    picture, (gain, spending) = panels(2, size=(8.5, 3.2), sharex=True)
    shares = sorted(pairs)
    arms = paired({(share, side): pairs[share][side] for share in shares for side in (0, 1)})
    baselines, nulls = ([arms[share, side] for share in shares] for side in (0, 1))
    seeds = baselines[0].runs
    gains = np.array([arm.losses for arm in baselines]) - [arm.losses for arm in nulls]
    gain.plot(shares, gains.mean(axis=1), color=BLUE, label=f"mean of {len(seeds)} seeds")
    gain.scatter(np.repeat(shares, len(seeds)), gains, 30, "none", edgecolors=BLUE, label="a seed")
    gain.axhline(0, color=GREY, ls=":")
    label(gain, "The gain", "share of blanks", "baseline's loss − null's")
    for series, name, style, colour in (
        (nulls, "null arm", "o-", ORANGE),
        (baselines, "baseline", "s--", GREY),
    ):
        used = [arm.mean("character_experts") for arm in series]
        spending.plot(shares, used, style, color=colour, label=name)
    spending.set(xticks=shares, ylim=(0, None))
    spending.xaxis.set_major_formatter(PercentFormatter(1))
    label(spending, "What a character gets", "share of blanks", "routed experts")
    return picture


def experts_per_patch(arms: Mapping[str, Arm]) -> Picture:
    """How many experts a layer gives to characters and to blanks, over all seeds and layers."""
    picture, axes = panels(len(arms), size=(8.5, 3.2), sharey=True)
    for panel, (name, arm) in zip(axes, paired(arms).items(), strict=True):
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
