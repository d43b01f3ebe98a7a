"""Pictures of routing, for labs 3 and 4. Each runs on the student's function if given one."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import PercentFormatter
from torch import Tensor

from course_lib.models.moe import Routing
from course_lib.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    Picture,
    box,
    label,
    number_grid,
    panels,
)
from course_lib.training.measures import plain_top_k


def sparsity_grids() -> Picture:
    """Which expert works on which token, under three made-up routings that cost the same."""
    words = ["the", "red", "arm", ",", "lifts", "a"]
    routings = {  # for each token, the experts that work on it
        "Top-k: weight sparsity\nevery row has 2": ["01", "25", "34", "03", "15", "05"],
        "Expert choice: data sparsity\nevery column has 2": ["1", "25", "01345", "", "0234", ""],
        "Null experts: both, and causal\na row has 0 to 4": ["1", "025", "1345", "", "034", "4"],
    }
    picture, axes = panels(len(routings), size=(9, 3.3))
    for panel, (title, chosen) in zip(axes, routings.items(), strict=True):
        works = np.array([[str(expert) in row for expert in range(6)] for row in chosen])
        panel.pcolormesh(works[::-1], cmap=ListedColormap([PALE, BLUE]), ec="white", lw=1.5)
        middles = np.arange(6) + 0.5
        panel.set_xticks(middles, [f"{e}\n({n})" for e, n in enumerate(works.sum(axis=0))])
        rows = [f"{word} ({len(row)})" for word, row in zip(words, chosen, strict=True)]
        panel.set_yticks(middles, rows[::-1])
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
        panel.set_label(f"Experts for each token: {', '.join(rows)}")
        label(
            panel, title, "expert (its tokens)", "token (its experts)" if panel is axes[0] else ""
        )
    return picture


def layer_diagram(with_nulls: bool = False) -> Picture:
    picture, (panel,) = panels(size=(8, 3.3))
    names = ["expert 0", "expert 1", "expert 2", "expert 3"]
    if with_nulls:
        names += ["null", "null"]
    gates = {1: "× 0.6", 3: "× 0.4"} | ({4: "no work"} if with_nulls else {})
    heights = np.linspace(4, 0, len(names))

    for slot, (name, y) in enumerate(zip(names, heights, strict=True)):
        colour = PALE if slot not in gates else ORANGE if name == "null" else BLUE
        panel.plot([2.2, 5], [2, y], color=colour, ls="-" if slot in gates else ":")
        box(panel, 5, y, name, colour)
        if slot in gates:
            panel.text(5.8, y + 0.12, gates[slot], size=9)
            if name != "null":
                panel.plot([5, 7, 8.6], [y, y, 2], color=BLUE)
    panel.plot([0, 0, 8.6, 8.6], [2, 5, 5, 2], color=BLUE)
    panel.plot([0, 2.2], [2, 2], color=BLUE)
    box(panel, 5, 5, "shared expert: every token", BLUE)
    for x, text in ((0, "one token"), (2.2, f"router\npicks {len(gates)}"), (8.6, "sum")):
        box(panel, x, 2, text, GREY)
    panel.set(xlim=(-0.9, 9.3), ylim=(-0.5, 5.5))
    panel.set_axis_off()
    picked = ", ".join(f"{names[slot]} ({gate})" for slot, gate in gates.items())
    picture.alt = f"Of {len(names)} slots, the router picks {picked}. A shared expert always adds."
    return picture


def top_k(logits: Tensor, k: int, words: list[str], route_top_k: Callable | None = None) -> Picture:
    given = plain_top_k(logits, k)
    indices, gates = route_top_k(logits, k) if route_top_k else (given.experts, given.gates)
    chosen = torch.full_like(logits, torch.nan).scatter(1, indices.long(), gates.float())
    picture, (left, right) = panels(2, size=(8.5, 2.6))
    number_grid(left, logits, words, signed=True)
    number_grid(right, chosen, words)
    label(left, "The router's logits", "expert", "token")
    label(right, f"Gates after top-{k}; blank means not chosen", "expert", "token")
    return picture


def collapse(balance_loss: Callable | None = None) -> Picture:
    """The balance loss as two experts get an ever larger head start."""
    slots, k = 8, 2
    noise = torch.randn(2000, slots, generator=torch.Generator().manual_seed(0))
    leads, losses, shares = torch.linspace(0, 8, 17), [], []
    for lead in leads:
        logits = noise + lead * (torch.arange(slots) < k)
        given = plain_top_k(logits, k)
        loss = balance_loss(logits, given.experts) if balance_loss else given.balance_loss
        losses.append(float(loss))
        shares.append(float((given.experts < k).float().mean()))
    picture, (left, right) = panels(2, size=(8.5, 2.7))
    left.plot(leads, shares, "o-", markersize=3)
    left.yaxis.set_major_formatter(PercentFormatter(1))
    right.plot(leads, losses, "o-", markersize=3)
    right.axhline(1, color=GREY, ls=":", label="uniform routing")
    head_start = "their head start (added to their logits)"
    label(left, "Two experts take over", head_start, "their share of the choices")
    label(right, "The balance loss rises", head_start, "balance loss")
    return picture


def _quick_panels(count: int, height: float) -> tuple[Picture, list[Axes]]:
    # Fixed margins, because working out a layout would double the time of each redraw.
    picture, axes = panels(count, size=(8.5, height), layout=None)
    picture.subplots_adjust(0.085, 0.2, 0.99, 0.78, wspace=0.33)
    return picture, axes


def rho_effect(rho: float, routings: Mapping[str, Routing], nulls: Mapping[str, float]) -> Picture:
    """`routings` and `nulls` hold the state before and after the null logit has settled."""
    picture, (left, right) = _quick_panels(2, 3.2)
    last = list(routings.values())[-1]
    top = last.experts.shape[1]
    n, n_null = last.n_experts, last.logits.shape[1] - last.n_experts
    picture.suptitle(f"ρ = {rho:.2f}:  {n} real experts + M = {n_null} null slots, top {top}")
    shares = {"target, 1 − ρ": 1 - rho, **nulls}
    bars = left.bar([*shares], [*shares.values()], color=[GREY, ORANGE, BLUE])
    left.set_label(", ".join(f"{name}: {share:.0%}" for name, share in shares.items()))
    left.bar_label(bars, fmt="{:.0%}")
    for number, (name, routing) in enumerate(routings.items()):
        used = routing.experts_per_token
        heights = used.bincount(minlength=top + 1) / len(used)
        places, mean = np.arange(top + 1) + 0.4 * number - 0.2, used.float().mean()
        right.bar(
            places, heights, 0.4, color=(ORANGE, BLUE)[number], label=f"{name}: mean {mean:.2f}"
        )
    for panel in (left, right):
        panel.set(ylim=(0, 1.05), yticks=[0, 0.5, 1], yticklabels=["0%", "50%", "100%"])
    right.set_xticks(range(top + 1))
    label(left, "Null share", "", "share of choices")
    label(right, "Experts per token", "routed experts used", "share of tokens")
    return picture


def token_journey(routing: Routing, word: str) -> Picture:
    """One token's way through the layer. `routing` has that token alone."""
    n, logits = routing.n_experts, routing.logits[0]
    experts = routing.experts[0].clamp(max=n)
    names = np.array([*map(str, range(n)), "∅"])
    slots = torch.arange(len(logits)).clamp(max=n)
    order = logits[experts].argsort(descending=True, stable=True)
    experts, final = experts[order], routing.gates[0][order]
    real, gates = experts < n, logits[experts].softmax(0)
    chosen = torch.isin(slots, experts[real])
    chosen[n : n + int((~real).sum())] = True  # the copies are equal, so any of them will do

    picture, axes = _quick_panels(4, 3.0)
    picture.suptitle(f"“{word}” uses {int(real.sum())} of its {len(real)} choices on real experts")
    colours = np.where(chosen, np.where(slots < n, BLUE, ORANGE), PALE)
    axes[0].bar(range(len(slots)), logits[slots], color=colours)
    axes[0].set_xticks(range(len(slots)), names[slots])
    axes[0].set(ylim=(-4, 5), yticks=[-4, 0, 4])
    label(axes[0], f"1. logits, top {len(real)} lit", "slot (∅ is null)", "logit")
    stages = {"2. their softmax": gates, "3. nulls masked": gates * real, "4. renormalised": final}
    for panel, (title, values) in zip(axes[1:], stages.items(), strict=True):
        bars = panel.bar(range(len(values)), values, color=np.where(real, BLUE, ORANGE))
        panel.bar_label(bars, fmt="{:.2f}", size=8.5)
        panel.set_xticks(range(len(values)), names[experts])
        shown = ", ".join(map("slot {}: {:.2f}".format, names[experts], values))
        panel.set(ylim=(0, 1.12), yticks=[], label=shown)
        label(panel, title, f"slot (sum {values.sum():.2f})", "gate")
    return picture
