"""Lab 8's control."""

from collections.abc import Callable

from course_lib.models.pretrained import Pretrained
from course_lib.models.swappable import SwappableGPT2
from course_lib.plots import skipping as skipping_plots
from course_lib.plots.style import Picture
from course_lib.widgets.gpt2 import typed_tokens
from course_lib.widgets.sliders import interactive, slider, text_box

MAX_TOKENS, NEW_TOKENS = 64, 14


def budget_explorer(
    real: Pretrained,
    model_at: Callable[[float], SwappableGPT2],
    n_experts: int,
    text: str,
    seed: int,
) -> None:
    """The model of each rho reads a text and continues it. Tokens are coloured by their experts."""

    def draw(text: str, rho: float) -> Picture:
        prompt = typed_tokens(real, text, MAX_TOKENS)
        tokens, shares = model_at(round(rho, 2)).write(prompt, NEW_TOKENS, seed)
        pieces = [real.tokenizer.decode([token]) for token in tokens]
        pieces[len(prompt)] = "▸" + pieces[len(prompt)]
        title = f"At ρ = {rho:.2f}, this text used {shares.mean():.2f} of the experts"
        return skipping_plots.experts_by_token(pieces, n_experts * shares, n_experts, title)

    interactive(draw, text=text_box("text", text), rho=slider("rho", 0.5, 0.0, 1.0, 0.05))
