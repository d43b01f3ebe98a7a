"""Lab 8's pictures of a GPT-2 that skips experts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Rectangle
from torch import Tensor

from course_lib.data.characters import Tokenizer
from course_lib.data.three_texts import TEXT_NAMES
from course_lib.models.swappable import WindowScores
from course_lib.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE,
    Picture,
    label,
    panels,
    visible,
)
from course_lib.plots.text import draw_coloured_text
from course_lib.training.arms import Gain

LOOKS = (BLUE, "o"), (ORANGE, "s"), (GREY, "^")
ALL_TEXTS = "all three"
COMMON, SHOWN_TOKENS = 8, 8  # a token that occurs this often is common


def cutting_diagram(group: Sequence[int]) -> Picture:
    """An MLP of width 3 whose neurons belong to these experts, before and after the cut."""
    picture, (before, after) = panels(2, size=(9, 3.4), sharey=True)
    colours, size = (BLUE, ORANGE, GREEN), len(group) // (max(group) + 1)

    def draw_neuron(panel: Axes, neuron: int, column: float, row: float, left: float) -> None:
        colour = colours[group[neuron]]
        panel.add_patch(Rectangle((column, 0), 1, 3, fc=colour, ec="white"))
        panel.add_patch(Rectangle((left, row), 3, 1, fc=colour, ec="white"))
        for x, y in (column + 0.5, 1.5), (left + 1.5, row + 0.5):
            panel.text(x, y, str(neuron), ha="center", va="center", color="white")

    order = sorted(range(len(group)), key=group.__getitem__)
    for place, neuron in enumerate(order):
        draw_neuron(before, neuron, neuron, neuron, left=9)
        apart = place + 0.5 * (place // size)
        draw_neuron(after, neuron, apart, apart, left=9)
    texts = {
        before: ("The MLP: a neuron is a column and a row", "(width, neurons)", "(neurons, width)"),
        after: ("Three experts, stacked", "(N, width, size)", "(N, size, width)"),
    }
    for panel, (title, first, second) in texts.items():
        panel.text(0, -0.3, f"w_in {first}", size=9.5)
        panel.text(10.5, -0.3, f"w_out {second}", size=9.5, ha="center")
        panel.set(xlim=(-0.2, 14), ylim=(7.2, -1.2))
        label(panel, title, "", "")
        panel.axis("off")
    picture.alt = (
        f"An MLP's neurons belong to the experts {list(group)}. Each neuron's column of w_in and "
        "its row of w_out move together into its expert's two matrices."
    )
    return picture


def _token_rows(panel: Axes, tokens: Sequence[int], tokenizer: Tokenizer) -> None:
    names = [visible(tokenizer.decode([token])) for token in tokens]
    panel.set_yticks(np.arange(len(names)) + 0.5, names, parse_math=False)
    panel.set_ylim(len(names), 0)
    experts = range(0, round(panel.get_xlim()[1]), 4)
    panel.set_xticks([expert + 0.5 for expert in experts], map(str, experts))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)


def contribution_map(
    actual: Tensor, scores: Tensor, tokens: Sequence[int], tokenizer: Tokenizer
) -> Picture:
    """One layer's (tokens, N) contributions, and its router's scores."""
    picture, (left, right) = panels(2, size=(9.5, 1.2 + 0.2 * len(tokens)))
    shown = {left: (actual, LogNorm()), right: (scores, None)}
    for panel, (values, scale) in shown.items():
        picture.colorbar(panel.pcolormesh(values, cmap="Blues", norm=scale))
        _token_rows(panel, tokens, tokenizer)
        panel.set_label(f"From {values.min():.2g} to {values.max():.3g}")
    label(left, "Your contributions, on a log scale", "expert", "")
    label(right, "The router's scores", "expert", "")
    return picture


def kept_experts(
    kept: Mapping[str, Tensor], tokens: Sequence[int], tokenizer: Tokenizer
) -> Picture:
    """What each rule keeps: (tokens, N) booleans."""
    picture, axes = panels(len(kept), size=(9.5, 1.2 + 0.2 * len(tokens)))
    for panel, (rule, keep), (colour, _) in zip(axes, kept.items(), LOOKS, strict=False):
        colours = ListedColormap([PALE, colour])
        panel.pcolormesh(keep, cmap=colours, vmin=0, vmax=1, edgecolors="white", lw=0.5)
        _token_rows(panel, tokens, tokenizer)
        counts = keep.sum(dim=1).tolist()
        for row, count in enumerate(counts):
            panel.text(keep.shape[1] + 1.8, row + 0.5, str(count), ha="right", va="center", size=9)
        panel.set_label(f"Experts kept by each token: {counts}")
        label(panel, f"{rule}: {fmean(counts):.1f} experts a token", "expert", "")
    return picture


def _by_text(values: Tensor) -> dict[str, Tensor]:
    """Each text's row of (text, window) values, and then all of them."""
    return dict(zip(TEXT_NAMES, values, strict=True)) | {ALL_TEXTS: values.flatten()}


def loss_against_compute(
    dense: WindowScores, curves: Mapping[str, Sequence[WindowScores]]
) -> Picture:
    """For each rule, its scores at several budgets."""
    picture, axes = panels(4, size=(10, 3.4), sharex=True, sharey=True)
    for panel, text in zip(axes, (*TEXT_NAMES, ALL_TEXTS), strict=True):
        for (rule, runs), (colour, marker) in zip(curves.items(), LOOKS, strict=False):
            shares = [_by_text(run.shares)[text].mean() for run in (*runs, dense)]
            rises = [_by_text(run.losses - dense.losses)[text].mean() for run in (*runs, dense)]
            panel.plot(shares, rises, color=colour, marker=marker, ms=4, label=rule)
        title = f"{text.capitalize()}: dense loss {_by_text(dense.losses)[text].mean():.2f}"
        panel.set_title(title, fontsize=10.5, loc="left")
        panel.set(xlim=(0, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1])
        panel.grid(color=PALE, lw=0.5)
    axes[0].set_ylabel("rise in loss over dense (nats)")
    axes[-1].legend(frameon=False, fontsize=8.5)
    picture.supxlabel("share of the experts that were really used", size=10)
    return picture


def gains(null: WindowScores, rivals: Mapping[str, WindowScores]) -> Picture:
    """Each rival's loss minus the null rule's, window by window."""
    picture, axes = panels(len(rivals), size=(10, 3.6), sharey=True)
    for panel, (title, rival) in zip(axes, rivals.items(), strict=True):
        names, told = [], []
        for place, (text, windows) in enumerate(_by_text(rival.losses - null.losses).items()):
            gain = Gain.from_pairs(windows.tolist())
            spread = np.linspace(-0.25, -0.08, len(windows))
            panel.plot(place + spread, windows, ".", color=GREY, ms=3)
            panel.errorbar(place, gain.mean, gain.high - gain.mean, fmt="o", color=BLUE, capsize=4)
            panel.text(place + 0.09, gain.mean, f"{gain.mean:+.3f}", va="center", size=9)
            shares = (_by_text(run.shares)[text].mean() for run in (null, rival))
            names.append("{}\nnull {:.2f}\ntop-k {:.2f}".format(text, *shares))
            told.append(f"{text}: {gain.mean:+.3f}, from {gain.low:+.3f} to {gain.high:+.3f}")
        panel.axhline(0, color=GREY, lw=0.8)
        panel.set_xticks(range(len(names)), names)
        panel.set(xlim=(-0.45, len(names) - 0.35), label="; ".join(told))
        label(panel, title, "text, and the share of the experts that each rule used", "")
    axes[0].set_ylabel("top-k's loss minus null's (nats)")
    return picture


def share_by_token(windows: Tensor, scores: WindowScores, tokenizer: Tokenizer) -> Picture:
    """The common tokens that got the fewest experts, and those that got the most."""
    shares = defaultdict(list)
    pairs = zip(windows.flatten().tolist(), scores.token_shares.flatten().tolist(), strict=True)
    for token, share in pairs:
        shares[visible(tokenizer.decode([token]))].append(share)
    common = sorted((fmean(each), name) for name, each in shares.items() if len(each) >= COMMON)
    picture, axes = panels(2, size=(10, 2.6), sharey=True)
    ends = {"The fewest experts": common[:SHOWN_TOKENS], "The most": common[-SHOWN_TOKENS:]}
    for panel, (title, tokens) in zip(axes, ends.items(), strict=True):
        bars = panel.bar(range(len(tokens)), [share for share, _ in tokens], color=BLUE)
        panel.bar_label(bars, fmt="%.2f", size=9)
        panel.set_xticks(range(len(tokens)), [name for _, name in tokens], parse_math=False)
        panel.set(ylim=(0, 1), label=", ".join(f"{name} {share:.2f}" for share, name in tokens))
        label(panel, title, "", "")
    axes[0].set_ylabel("share of the experts")
    return picture


def experts_by_token(pieces: Sequence[str], experts: Tensor, n_experts: int, title: str) -> Picture:
    """A text, in which each token has the colour of the number of experts that it used."""
    picture, (panel,) = panels()
    rows = draw_coloured_text(panel, pieces, experts.tolist(), n_experts)
    label(panel, title, "", "")
    picture.set_size_inches(8.5, 1.25 + 0.26 * rows)
    return picture


def time_against_flops(timings: Mapping[int, Sequence[Sequence[float]]]) -> Picture:
    """By number of tokens: rows of the experts' share, the masked time and the dispatched time."""
    picture, axes = panels(len(timings), size=(10, 3.4), sharey=True)
    for panel, (n_tokens, rows) in zip(axes, timings.items(), strict=True):
        shares, masked, dispatched = zip(*rows, strict=True)
        panel.axhline(1, color=GREY, lw=1, label="dense")
        panel.plot(shares, masked, color=ORANGE, marker="s", label="masked")
        panel.plot(shares, dispatched, color=BLUE, marker="o", label="dispatched: yours")
        panel.plot([0, 1], [0, 1], ":", color=GREY, label="if time followed FLOPs")
        title = "1 token" if n_tokens == 1 else f"{n_tokens:,} tokens"
        panel.set_title(title, fontsize=10.5, loc="left")
        panel.set(xlim=(0, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1])
    axes[0].set(ylabel="time, as a multiple of dense", ylim=(0, None))
    picture.supxlabel("share of the experts that were kept", size=10)
    picture.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    picture.legends[0].set_frame_on(False)
    return picture
