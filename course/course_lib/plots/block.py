"""Lab 2's pictures of the transformer block. Each runs on the student's function if given one."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from course_lib.models.parts import apply_rope
from course_lib.models.taught import student_parts
from course_lib.plots.style import BLUE, GREY, ORANGE, PALE, Picture, label, number_grid, panels


def _seeded(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(3))


def normalised(**own: Callable) -> Picture:
    """Two-channel vectors of many lengths, before and after."""
    before = _seeded(10, 2) * torch.linspace(0.5, 2.2, 10)[:, None]
    after = student_parts(**own).rms_norm(before, torch.ones(2))
    picture, (panel,) = panels(size=(5.2, 3.6))
    angles = torch.linspace(0, 2 * torch.pi, 100)
    circle = 2**0.5 * torch.stack([angles.cos(), angles.sin()])
    panel.plot(*circle, ":", color=GREY, label="RMS = 1: length √2")
    panel.plot(*torch.stack([before, after]).permute(2, 0, 1), color=PALE)
    panel.plot(0, 0, "+", color=GREY)
    panel.plot(*before.T, "o", color=BLUE, label="before")
    panel.plot(*after.T, "s", color=ORANGE, label="after")
    panel.set_aspect("equal", adjustable="datalim")
    sizes = [", ".join(f"{rms:.2f}" for rms in x.square().mean(1).sqrt()) for x in (before, after)]
    panel.set_label(f"The RMS of ten vectors is {sizes[0]} before, and {sizes[1]} after")
    label(panel, "Each vector keeps its direction", "channel 0", "channel 1")
    return picture


def rope_dials(head_size: int = 8, length: int = 6) -> Picture:
    """Where the pair (1, 0) points at each position, for the first three pairs of a head."""
    picture, axes = panels(3, size=(8.5, 3))
    rotated = apply_rope(torch.tensor([1.0, 0.0]).repeat(length, head_size // 2))
    for pair, panel in enumerate(axes):
        hands = rotated[:, 2 * pair : 2 * pair + 2].tolist()
        for position, (x, y) in enumerate(hands):
            panel.plot([0, x], [0, y], color=BLUE, lw=1.2, marker="o", markevery=[1], markersize=3)
            if pair == 0 or position in (0, length - 1):
                nudge = 0 if pair < 2 else 0.12 * (1 if position else -1)
                place = 1.28 * x, 1.15 * y + nudge
                panel.text(*place, f"t={position}", ha="center", va="center", size=8.5)
        panel.set(xlim=(-1.6, 1.6), ylim=(-1.35, 1.35), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        panel.set(aspect="equal", label=", ".join(f"({x:.2f}, {y:.2f})" for x, y in hands))
        title = f"pair {pair}: θ = {math.atan2(hands[1][1], hands[1][0]):.2g} · t"
        label(panel, title, f"channel {2 * pair}", f"channel {2 * pair + 1}")
    return picture


def relative_scores(length: int = 6, **own: Callable) -> Picture:
    """One query and one key, each put at every position."""
    vectors = torch.tensor([[1.0, 0.5, 1.0, 0.0, 0.3, 0.2, 0.1, 0.4], [0.9, -0.4, 0.2, 1.0] * 2])
    q, k = vectors.view(2, 1, 1, 1, 8).repeat(1, 1, 1, length, 1)
    rotated = map(student_parts(**own).apply_rope, (q, k))
    picture, axes = panels(2, size=(8.5, 3.2))
    for panel, (a, b), title in zip(axes, [(q, k), rotated], ["Without", "With"], strict=True):
        number_grid(panel, (a @ b.mT)[0, 0], signed=True, top=2.4)
        label(panel, f"{title} RoPE: q · k", "position of the key", "position of the query")
    return picture


def attention_weights(words: list[str], **own: Callable) -> Picture:
    """Which positions may be seen, and the weights for random queries and keys."""
    q, k = _seeded(2, 1, 1, len(words), len(words))
    # With one-hot values, an attention's output is its weights.
    weights, _ = student_parts(**own).causal_attention(q, k, torch.eye(len(words))[None, None])
    picture, (panel,) = panels(size=(5.5, 3.2))
    number_grid(panel, weights[0, 0], words)
    panel.set_xticks(range(len(words)), words)
    label(panel, "Attention weights: the future gets none", "key (is read)", "query (reads)")
    return picture
