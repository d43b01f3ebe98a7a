"""A module that can take the place of a part of a transformer, and that gives no answer away.

The self-checks' recordings hold its results. So whoever changes what it computes has to edit the
probes that use it too, which makes every course record them again.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.checks.probing.calls import weighted_sum


class Toy(nn.Module):
    """Its output depends on its arguments, on each weight, and on all the tokens so far.

    As with the part that it stands for, zeros in `c_proj` make its own contribution zero.
    """

    names: frozenset[str]  # of the tensors that it needs
    mixes_tokens = True
    passes_input_on = False

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.gain = width + n_heads / 7  # so that swapped arguments show
        self.weights = nn.ParameterDict()

    def load(self, weights: Mapping[str, Tensor]) -> None:
        for name in sorted(self.names):
            self.weights[name.replace(".", " ")] = nn.Parameter(weights[name].clone())

    def forward(self, x: Tensor, cache: dict[Any, Any] | None = None) -> Tensor:
        phases = [weighted_sum(weight) for weight in self.weights.values()]
        phase = sum((n + 1) * each for n, each in enumerate(phases)) / 100 + self.gain
        update = torch.sin(x.roll(1, dims=-1) + phase)
        if self.mixes_tokens:
            cache = {} if cache is None else cache
            update = cache.get("total", 0) + update.cumsum(dim=1)
            cache["total"] = update[:, -1:]
        last = [weight for name, weight in self.weights.items() if "c_proj" in name]
        if last and not any(weight.any() for weight in last):
            update = torch.zeros_like(x)
        return x + update if self.passes_input_on else update
