"""Small random checkpoints in GPT-2's layout, and ways to switch their parts off.

If a model is wrong while all but one of its parts are switched off, that part is the wrong one.
"""

import math

import torch
from torch import Tensor

from course_lib.checks.probing.draws import Draw

Weights = dict[str, Tensor]
WHERE_GELUS_DIFFER = -2.7  # here the tanh form is 5% off the exact one


def gaussian(draw: Draw, *shape: int, std: float = 1.0) -> Tensor:
    return torch.tensor([draw.random.gauss(0, std) for _ in range(math.prod(shape))]).view(shape)


def standardised(x: Tensor) -> Tensor:
    """Rows that a layer norm leaves as they are, so that a wrong or missing norm does not show."""
    return torch.nn.functional.layer_norm(x, x.shape[-1:], eps=0)


def _linear(draw: Draw, n_in: int, n_out: int) -> Weights:
    """A random linear layer, large enough that every bias and every transpose matters."""
    return {"weight": gaussian(draw, n_in, n_out, std=n_in**-0.5), "bias": gaussian(draw, n_out)}


def _norm(draw: Draw, width: int) -> Weights:
    return {"weight": 1 + gaussian(draw, width, std=0.3), "bias": gaussian(draw, width, std=0.5)}


def _joined(parts: dict[str, Weights]) -> Weights:
    return {f"{part}.{name}": w for part, weights in parts.items() for name, w in weights.items()}


def attention_weights(draw: Draw, width: int) -> Weights:
    return _joined(
        {"c_attn": _linear(draw, width, 3 * width), "c_proj": _linear(draw, width, width)}
    )


def mlp_weights(draw: Draw, width: int) -> Weights:
    return _joined(
        {"c_fc": _linear(draw, width, 4 * width), "c_proj": _linear(draw, 4 * width, width)}
    )


def block_weights(draw: Draw, width: int) -> Weights:
    attention = {"ln_1": _norm(draw, width), "attn": attention_weights(draw, width)}
    return _joined(attention | {"ln_2": _norm(draw, width), "mlp": mlp_weights(draw, width)})


def model_weights(draw: Draw, vocab_size: int, context: int, width: int, n_layers: int) -> Weights:
    embeddings = {
        "wte": {"weight": gaussian(draw, vocab_size, width)},
        "wpe": {"weight": gaussian(draw, context, width)},
    }
    blocks = {f"h.{layer}": block_weights(draw, width) for layer in range(n_layers)}
    return _joined(embeddings | blocks | {"ln_f": _norm(draw, width)})


def zeroed(weights: Weights, *parts: str) -> Weights:
    """A part whose last projection is zero, such as "mlp.c_proj", adds nothing to the stream."""
    return {
        name: torch.zeros_like(weight) if any(part in name for part in parts) else weight
        for name, weight in weights.items()
    }


def with_plain_norms(weights: Weights, part: str = "ln_") -> Weights:
    """These norms neither scale nor shift."""
    return {
        name: torch.full_like(weight, name.endswith("weight")) if part in name else weight
        for name, weight in weights.items()
    }


def showing_the_gelu(weights: Weights, prefix: str = "") -> Weights:
    """The MLP under `prefix` works where the forms of GELU differ most, and magnifies that."""
    widen, bias, narrow = (prefix + name for name in ("c_fc.weight", "c_fc.bias", "c_proj.weight"))
    return weights | {
        widen: weights[widen] / 10,
        bias: torch.full_like(weights[bias], WHERE_GELUS_DIFFER),
        narrow: weights[narrow] * 30,
    }


def stacked_experts(draw: Draw, n_experts: int, width: int, size: int) -> list[Tensor]:
    """Lab 8's w_in, b_in and w_out."""
    shapes = (n_experts, width, size), (n_experts, size), (n_experts, size, width)
    return [(draw.floats(*shape) / 3).round(decimals=2) for shape in shapes]


def experts_showing_the_gelu(experts: list[Tensor]) -> list[Tensor]:
    """Their hidden values lie where the forms of GELU differ most."""
    w_in, b_in, w_out = experts
    return [w_in / 10, torch.full_like(b_in, WHERE_GELUS_DIFFER), w_out * 30]
