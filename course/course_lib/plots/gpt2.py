"""Lab 7's pictures of GPT-2."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from textwrap import fill

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle
from torch import Tensor

from course_lib.data.bpe import BytePairTokenizer
from course_lib.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE,
    SKY,
    Picture,
    box,
    label,
    panels,
    visible,
)

SHOWN_TOKENS = 6


def _names(tokenizer: BytePairTokenizer, tokens: Sequence[int]) -> list[str]:
    return [visible(tokenizer.decode([token])) for token in tokens]


def model_diagram() -> Picture:
    """The whole model, with the names that its parts have in the checkpoint."""
    picture, (panel,) = panels(size=(9.5, 3.3))

    def arrow(*points: tuple[float, float], width: float = 1.3) -> None:
        panel.plot(*zip(*points[:-1], strict=True), color=GREY, lw=width)
        style = {"arrowstyle": "-|>", "color": GREY, "lw": width, "shrinkA": 0, "shrinkB": 0}
        panel.annotate("", points[-1], points[-2], arrowprops=style)

    arrow((0, 0), (12.05, 0), width=4)
    box(panel, 0, 0, "token\nwte", GREY)
    box(panel, 1.1, 1.2, "position\nwpe", GREY)
    arrow((1.1, 0.95), (1.1, 0.2))
    box(panel, 1.1, 0, "+", PALE)
    steps = (2.5, "ln_1", "attention\nattn", BLUE), (6.5, "ln_2", "MLP\nmlp", ORANGE)
    for start, norm, name, colour in steps:
        arrow((start, 0), (start, 1.2), (start + 3.2, 1.2), (start + 3.2, 0.2))
        box(panel, start + 0.7, 1.2, norm, GREEN)
        box(panel, start + 2.1, 1.2, name, colour)
        box(panel, start + 3.2, 0, "+", PALE)
    panel.add_patch(Rectangle((2.1, -0.45), 8.1, 2.25, fill=False, ec=GREY, ls="--"))
    panel.text(2.1, 1.92, "a block: h.0, then h.1, and so on")
    box(panel, 11, 0, "ln_f", GREEN)
    box(panel, 12.9, 0, "output head\nwte again", GREY)
    for x, shape in (0, "(batch, time)"), (6.1, "the stream: (batch, time, width)"):
        panel.text(x, -0.85, shape, ha="center", color=GREY)
    panel.text(12.6, -0.85, "(batch, time, vocab)", ha="center", color=GREY)
    panel.set(xlim=(-0.9, 13.9), ylim=(-1.1, 2.2))
    panel.axis("off")
    picture.alt = (
        "GPT-2. The token embedding wte and the position embedding wpe are added. Each block h.0, "
        "h.1 and so on adds attention of ln_1 of the stream, and then the MLP of ln_2 of it. Then "
        "come the last norm ln_f, and the head, which is wte again."
    )
    return picture


def cache_masks(pieces: Sequence[int]) -> Picture:
    """Which keys each query may see: for a whole text, and for each of its pieces."""
    ends = list(accumulate(pieces))
    spans = [(0, ends[-1]), *zip([0, *ends], ends, strict=False)]
    widths = [end + 1 for _, end in spans]
    picture, axes = panels(len(spans), size=(9, 3), width_ratios=widths)
    for number, (panel, (start, end)) in enumerate(zip(axes, spans, strict=True)):
        cells = np.full((ends[-1], end), np.nan)
        for query in range(start, end):
            cells[query] = [2 if key < start else key <= query for key in range(end)]
        colours = ListedColormap([PALE, BLUE, SKY])
        panel.pcolormesh(cells, cmap=colours, vmin=0, vmax=2, edgecolors="white", lw=2)
        panel.set_xticks(np.arange(end) + 0.5, map(str, range(end)))
        panel.set_yticks(np.arange(start, end) + 0.5, map(str, range(start, end)))
        panel.invert_yaxis()
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
        label(panel, f"Piece {number}" if number else "The whole text", "key", "query")
    picture.suptitle(
        "Dark: a key of this call. Light: a key from the cache. Grey: masked.", size=10
    )
    picture.alt = (
        f"A text of {ends[-1]} tokens, whole and in pieces of {list(pieces)}. In each piece, a "
        "query sees all the cached keys, and those of its own piece up to itself."
    )
    return picture


def agreement(own: Tensor, reference: Tensor, tokenizer: BytePairTokenizer) -> Picture:
    """Compares two models' (vocab,) logits for the next token."""
    picture, (left, right) = panels(2, size=(9, 3.2))
    left.plot(reference, own, ".", ms=2, color=BLUE)
    gap = (own - reference).abs().max()
    left.set_label(f"{len(own):,} points, at most {gap:.1e} from the diagonal")
    label(left, f"All {len(own):,} logits", "Hugging Face's", "yours")
    best = reference.topk(SHOWN_TOKENS).indices
    places = np.arange(SHOWN_TOKENS)
    right.bar(places - 0.2, own.softmax(0)[best], 0.4, color=BLUE, label="yours")
    right.bar(places + 0.2, reference.softmax(0)[best], 0.4, color=ORANGE, label="Hugging Face's")
    right.set_xticks(places, _names(tokenizer, best.tolist()), parse_math=False)
    label(right, "The likeliest next tokens", "", "probability")
    return picture


def head_map(
    weights: Tensor, tokens: list[int], tokenizer: BytePairTokenizer, title: str
) -> Picture:
    """One head's (time, time) attention weights."""
    names, side = _names(tokenizer, tokens), 2.6 + 0.17 * len(tokens)
    picture, (panel,) = panels(size=(side + 1, side))
    image = panel.imshow(weights, cmap="Blues", vmin=0, vmax=1)
    picture.colorbar(image, label="attention weight", shrink=0.8)
    panel.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    panel.set_yticks(range(len(names)), names, parse_math=False)
    label(panel, title, "the token that is read (key)", "the token that reads (query)")
    strongest = zip(names, *weights.max(dim=1), strict=True)
    readings = (f"{name} gives {names[key]} {weight:.2f}" for name, weight, key in strongest)
    panel.set_label("The largest weight of each row: " + "; ".join(readings))
    return picture


def continuation(
    prompt: str, new: list[int], chances: Tensor, tokenizer: BytePairTokenizer
) -> Picture:
    """A sample, and how surprised the model itself is by each of its tokens."""
    picture, (words, bars) = panels(rows=2, size=(9, 4.4), height_ratios=[2, 3])
    text = tokenizer.decode(new)
    shown = f"{prompt[-120:]}▸{text}".replace("\n", " ↵ ")
    words.text(0, 1, fill(shown, 100), va="top", size=11, parse_math=False)
    words.set_label(shown)
    words.axis("off")
    surprises = -chances.log()
    bars.bar(range(len(new)), surprises, color=BLUE)
    bars.set_xticks(range(len(new)), _names(tokenizer, new), rotation=90, parse_math=False)
    bars.set_ylim(0, max([10, *surprises.tolist()]))
    title = "The model chose the end-of-text token at once"
    if new:
        title = f"Mean surprise {surprises.mean():.1f} nats; {len(new)} tokens"
    label(bars, title, "", "surprise (nats)")
    return picture


def time_per_token(lengths: Sequence[int], seconds: Mapping[str, Sequence[float]]) -> Picture:
    picture, (panel,) = panels(size=(7, 3.4))
    for (name, times), marker in zip(seconds.items(), "os", strict=True):
        milliseconds = [1000 * time for time in times]
        panel.plot(lengths, milliseconds, marker=marker, label=name)
        last, words = (lengths[-1], milliseconds[-1]), f"{milliseconds[-1]:,.0f} ms"
        panel.annotate(words, last, (0, 7), textcoords="offset points", ha="center")
    panel.margins(0.07, 0.16)
    panel.set_ylim(bottom=0)
    label(panel, "The time for one more token", "tokens so far", "milliseconds")
    return picture
