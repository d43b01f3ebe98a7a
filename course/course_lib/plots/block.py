"""Lab 2's pictures of the transformer block. Each runs on the student's function if given one."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from matplotlib.patches import Rectangle
from torch import Tensor

from course_lib.models.moe import Attention, ModelConfig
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


def _seeded(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(3))


def _one_head(size: int, length: int) -> Attention:
    with torch.random.fork_rng(devices=[]):  # its weights go unused
        return Attention(ModelConfig(width=size, n_heads=1, context=length))


def embedding_lookup(vocabulary: list[str], text: str) -> Picture:
    """A random table of width 4, and the rows that it gives for the words of a text."""
    table, words = _seeded(len(vocabulary), 4), text.split()
    ids = [vocabulary.index(word) for word in words]
    picture, (left, right) = panels(2, size=(8.5, 2.9))
    names = [f"{word} = {number}" for number, word in enumerate(vocabulary)]
    top = table.abs().max().item()
    number_grid(left, table, names, signed=True)
    number_grid(right, table[ids], [names[number] for number in ids], signed=True, top=top)
    label(left, "The embedding: (vocab, width)", "channel", "token = id")
    label(right, f"“{text}”: (time, width)", "channel", "the text's tokens, in order")
    return picture


def block_diagram() -> Picture:
    """One block on the residual stream, between the embedding and the head."""
    picture, (panel,) = panels(size=(9, 2.9))

    def arrow(start: tuple[float, float], end: tuple[float, float], width: float = 1.3) -> None:
        style = {"arrowstyle": "-|>", "color": GREY, "lw": width, "shrinkA": 0, "shrinkB": 0}
        panel.annotate("", end, start, arrowprops=style)

    arrow((0, 0), (10.55, 0), width=4)
    panel.text(5.6, -0.5, "the residual stream: one vector for each token", ha="center")
    box(panel, 0, 0, "embedding", GREY)
    box(panel, 11.3, 0, "last norm,\nthen head", GREY)
    parts = (1.6, "attention", "reads earlier tokens"), (6, "feed-forward", "each token alone")
    for left, name, job in parts:
        panel.plot([left, left, left + 3.6], [0, 1.3, 1.3], color=GREY, lw=1.3)
        arrow((left + 3.6, 1.3), (left + 3.6, 0.22))
        box(panel, left + 0.75, 1.3, "norm", BLUE)
        box(panel, left + 2.3, 1.3, name, ORANGE)
        panel.text(left + 2.3, 1.72, job, ha="center", size=9)
        circle = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": GREY, "lw": 1.5}
        panel.text(left + 3.6, 0, "+", ha="center", va="center", size=13, bbox=circle)
    panel.add_patch(Rectangle((1.2, -0.75), 8.85, 2.95, fill=False, ec=GREY, ls=":"))
    panel.text(1.2, 2.3, "one block; our model has 2 in a row", size=10.5)
    panel.set(xlim=(-0.9, 12.2), ylim=(-0.85, 2.6))
    panel.set_axis_off()
    picture.alt = (
        "The residual stream runs from the embedding to the head. In each of 2 blocks, one branch "
        "goes through a norm and attention, and is added back. Then another goes through a norm "
        "and the feed-forward network, and is added back."
    )
    return picture


def attention_steps() -> Picture:
    """Lab 2's four made-up tokens, from scores to outputs."""
    words = ["the", "red", "arm", "lifts"]
    q = torch.tensor([[0.0, 0], [0, 0], [0, 2], [2, 0]])
    k = torch.tensor([[0.0, 0], [0, 2], [2, 0], [0, 0]])
    v = torch.tensor([[0.0, 0], [0, 1], [1, 0], [0, 0]])
    scores, is_later = q @ k.T / 2**0.5, torch.ones(4, 4).triu(1).bool()
    weights = F.scaled_dot_product_attention(q, k, torch.eye(4), is_causal=True)
    picture, axes = panels(4, size=(9.5, 2.7), width_ratios=[4, 4, 4, 2.3], sharey=True)
    stages = {
        "1. Scores": scores,
        "2. The future left out": scores.where(~is_later, torch.nan),
        "3. Softmax of each row": weights,
    }
    for panel, (title, values) in zip(axes, stages.items(), strict=False):
        number_grid(panel, values, words)
        panel.set_xticks(range(len(words)), words)
        label(panel, title, "key (is read)", "query (reads)" if panel is axes[0] else "")
    number_grid(axes[3], weights @ v, words, top=1)
    axes[3].set_xticks(range(2), ["thing", "colour"])
    label(axes[3], "4. Outputs", "channel", "")
    return picture


def normalised(rms_norm: Callable | None = None) -> Picture:
    """Draws two-channel vectors of many lengths, before and after the norm."""
    before = _seeded(10, 2) * torch.linspace(0.5, 2.2, 10)[:, None]
    after = rms_norm(before, torch.ones(2)) if rms_norm else F.rms_norm(before, (2,))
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
    upright = torch.tensor([1.0, 0.0]).repeat(length, head_size // 2)
    rotated = _one_head(head_size, length).rotate(upright)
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


def relative_scores(length: int = 6, apply_rope: Callable | None = None) -> Picture:
    """One query and one key, each put at every position."""
    vectors = torch.tensor([[1.0, 0.5, 1.0, 0.0, 0.3, 0.2, 0.1, 0.4], [0.9, -0.4, 0.2, 1.0] * 2])
    q, k = vectors.view(2, 1, 1, 1, 8).repeat(1, 1, 1, length, 1)
    rotated = map(apply_rope or _one_head(8, length).rotate, (q, k))
    picture, axes = panels(2, size=(8.5, 3.2))
    for panel, (a, b), title in zip(axes, [(q, k), rotated], ["Without", "With"], strict=True):
        number_grid(panel, (a @ b.mT)[0, 0], signed=True, top=2.4)
        label(panel, f"{title} RoPE: q · k", "position of the key", "position of the query")
    return picture


def attention_weights(words: list[str], causal_attention: Callable | None = None) -> Picture:
    """Which positions may be seen, and the weights for random queries and keys."""
    q, k = _seeded(2, 1, 1, len(words), len(words))
    v = torch.eye(len(words))[None, None]  # with one-hot values, the output is the weights
    if causal_attention:
        weights, _ = causal_attention(q, k, v)
    else:
        weights = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    picture, (panel,) = panels(size=(5.5, 3.2))
    number_grid(panel, weights[0, 0], words)
    panel.set_xticks(range(len(words)), words)
    label(panel, "Attention weights: the future gets none", "key (is read)", "query (reads)")
    return picture
