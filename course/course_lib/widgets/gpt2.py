"""Lab 7's controls."""

from collections.abc import Callable

import ipywidgets
import torch
from torch import nn

from course_lib.errors import CourseError
from course_lib.models.pretrained import Pretrained
from course_lib.plots import gpt2 as gpt2_plots
from course_lib.plots.style import Picture
from course_lib.widgets.sliders import interactive, slider, text_box

MAX_MAPPED_TOKENS, MAX_PROMPT_TOKENS = 32, 200


def typed_tokens(real: Pretrained, text: str, limit: int) -> list[int]:
    tokens = real.tokenizer.encode(text)
    if not 1 <= len(tokens) <= limit:
        raise CourseError(f"Type a text of 1 to {limit} tokens. This one has {len(tokens)}.")
    return tokens


def head_explorer(real: Pretrained, text: str, layer: int, head: int) -> None:
    """The attention weights of any head, for any text, from the reference model."""

    @torch.no_grad()
    def draw(text: str, layer: int, head: int) -> Picture:
        tokens = typed_tokens(real, text, MAX_MAPPED_TOKENS)
        real.reference.set_attn_implementation("eager")  # the faster forms keep no weights
        layers = real.reference.transformer(torch.tensor([tokens]), output_attentions=True)
        weights = layers.attentions[layer][0, head]
        return gpt2_plots.head_map(weights, tokens, real.tokenizer, f"Layer {layer}, head {head}")

    def number(name: str, value: int, count: int) -> ipywidgets.ValueWidget:
        return ipywidgets.IntSlider(value, max=count - 1, description=name, continuous_update=False)

    interactive(
        draw,
        text=text_box("text", text),
        layer=number("layer", layer, real.n_layers),
        head=number("head", head, real.n_heads),
    )


def prompt_explorer(
    real: Pretrained, model: nn.Module, write: Callable[..., list[int]], prompt: str
) -> None:
    """`write(tokens, temperature, top_p)` returns the tokens that follow."""

    @torch.no_grad()
    def draw(prompt: str, temperature: float, top_p: float) -> Picture:
        tokens = typed_tokens(real, prompt, MAX_PROMPT_TOKENS)
        new = write(tokens, round(temperature, 2), round(top_p, 2))
        logits = model(torch.tensor([tokens + new]))[0, len(tokens) - 1 : -1]
        chances = logits.softmax(dim=1)[range(len(new)), new]
        return gpt2_plots.continuation(prompt, new, chances, real.tokenizer)

    interactive(
        draw,
        prompt=text_box("prompt", prompt),
        temperature=slider("temperature", 0.8, 0.0, 2.0, 0.1),
        top_p=slider("top-p", 0.9, 0.1, 1.0, 0.05),
    )
