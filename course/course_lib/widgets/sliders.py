"""Controls that redraw a picture. Where widgets cannot run, the last picture stays."""

import gc
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets
import torch
from IPython.display import display
from torch import Tensor

from course_lib.data import robot
from course_lib.data.characters import CharTokenizer
from course_lib.models.moe import ModelConfig, MoEModel, Router, null_router
from course_lib.models.sampling import evaluating, generate, next_token_distribution
from course_lib.models.tiny_gpt import TinyGPT
from course_lib.plots import routing as routing_plots
from course_lib.plots import text as text_plots
from course_lib.plots.style import SCREEN_DPI, Picture
from course_lib.training.measures import settled_null_logit

NO_BIAS = torch.zeros(())
REDRAW_DPI = 1.25 * SCREEN_DPI
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
NO_CONTROLS = "To use the controls, run the cells above this one, and then this one."
# Once its kernel is gone, JupyterLab puts an error in a widget's place, or leaves dead controls.
_LOST = ":is(.jp-OutputArea-output.jupyter-widgets:not(:has(*)), .with-picture.{dead})".format(
    dead="jupyter-widgets-disconnected"
)
LOST_CONTROLS_STYLE = (
    f"<style>{_LOST} {{visibility: hidden; white-space: nowrap}}"
    f"{_LOST} .widget-inline-hbox:not(.widget-html) {{display: none}}"
    f"{_LOST} img {{visibility: visible}}"
    f"{_LOST}::before {{visibility: visible; content: '{NO_CONTROLS}' !important}}</style>"
)


def interactive(draw: Callable[..., Picture], **controls: ipywidgets.ValueWidget) -> None:
    """Show `draw(**values)` under the controls, and again whenever one of them changes.

    The picture is shown twice. As a widget it follows the controls, also after the page has been
    reloaded. As an ordinary output it is saved with the notebook. The first hides the second.
    """
    live = ipywidgets.HTML()
    box = ipywidgets.VBox([*controls.values(), live]).add_class("with-picture")
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
    display({WIDGET_VIEW: view, "text/plain": NO_CONTROLS}, raw=True)
    saved = display({"text/plain": ""}, raw=True, display_id=True)
    saved_class = f"saved-{box.model_id}"
    styles = f"<style>.{saved_class} {{display: none}}</style>{LOST_CONTROLS_STYLE}"

    def redraw(_: Any = None) -> None:
        try:
            picture = draw(**{name: control.value for name, control in controls.items()})
        except Exception as error:  # in a callback it would only reach JupyterLab's log console
            live.value = f"<b>{escape(str(error) or repr(error))}</b>{styles}"
            return
        forms = picture.bundle(dpi=REDRAW_DPI, compression=1)
        live.value = forms["text/html"] + styles
        html = f'<div class="{saved_class}">{forms["text/html"]}</div>{LOST_CONTROLS_STYLE}'
        saved.update(forms | {"text/html": html}, raw=True)

    redraw()
    # Or, every dozen redraws, the collector would stall one to look through all of torch.
    gc.collect()
    gc.freeze()
    for control in controls.values():
        control.observe(redraw, "value")


def slider(name: str, value: float, low: float, high: float, step: float) -> ipywidgets.ValueWidget:
    return ipywidgets.FloatSlider(
        value,
        min=low,
        max=high,
        step=step,
        description=name,
        continuous_update=False,  # or a drag would queue a redraw for every notch that it passes
        style={"description_width": "initial"},
        layout={"width": "480px"},
    )


def text_box(name: str, text: str, width: str = "95%") -> ipywidgets.ValueWidget:
    return ipywidgets.Text(text, description=name, continuous_update=False, layout={"width": width})


def temperature_picture(
    model: TinyGPT, tokenizer: CharTokenizer, prompt: str, temperature: float
) -> Picture:
    tokens = tokenizer.encode(prompt)
    sample = tokenizer.decode(generate(model, tokens, 54, temperature, seed=3))
    with evaluating(model):
        logits = model(torch.tensor([tokens[-model.context :]]))[0, -1]
    chances = next_token_distribution(logits, temperature)
    entropy = torch.special.entr(chances).sum().abs()
    title = f"After “{prompt}” at temperature {temperature:.1f}: entropy {entropy:.2f} nats"
    allowed = robot.next_characters(prompt) or set(tokenizer.characters)  # for any other prompt
    impossible = [character not in allowed for character in tokenizer.characters]
    if any(impossible):
        title += f"; impossible letters get {chances[impossible].sum():.1%}"
    return text_plots.next_token(tokenizer.characters, chances, impossible, title, sample)


def temperature_slider(model: TinyGPT, tokenizer: CharTokenizer, prompt: str) -> None:
    interactive(
        lambda temperature: temperature_picture(model, tokenizer, prompt, temperature),
        temperature=slider("temperature", 1.0, 0.0, 4.0, 0.1),
    )


def rho_slider(
    logits: Tensor, top_k: int, router: Router = null_router, routing_stats: Callable | None = None
) -> None:
    """Route (tokens, N + 1) logits at each rho, before and after the null logit has settled."""

    def draw(rho: float) -> Picture:
        config = ModelConfig(n_experts=logits.shape[1] - 1, top_k=top_k, rho=round(rho, 2))
        states = {"before": logits, "after settling": settled_null_logit(logits, config)}
        routings = {name: router(x[None], NO_BIAS, config) for name, x in states.items()}
        nulls = {
            name: routing_stats(routing.experts, routing.n_experts)[0]
            if routing_stats
            else 1 - routing.experts_per_token.float().mean().item() / top_k
            for name, routing in routings.items()
        }
        return routing_plots.rho_effect(config.rho, routings, nulls)

    interactive(draw, rho=slider("rho", 0.5, 0.2, 1.0, 0.05))


def routing_explorer(
    logits: Tensor, words: list[str], top_k: int, rho: float, router: Router = null_router
) -> None:
    """Follow one row of (tokens, N + 1) logits through the layer."""
    config = ModelConfig(n_experts=logits.shape[1] - 1, top_k=top_k, rho=rho)

    def draw(word: str, shift: float) -> Picture:
        row = logits[words.index(word)].clone()
        row[-1] += shift
        return routing_plots.token_journey(router(row[None, None], NO_BIAS, config), word)

    interactive(
        draw,
        word=ipywidgets.ToggleButtons(options=words),
        shift=slider("add to the null logit", 0.0, -3.0, 3.0, 0.25),
    )


def sentence_map(model: MoEModel, tokenizer: CharTokenizer, sentence: str) -> None:
    box = text_box("sentence", sentence)
    interactive(lambda text: text_plots.compute_map(model, tokenizer, text), text=box)
