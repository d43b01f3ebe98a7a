"""Calling a function and noting its result, its gradients and what it changed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib.checks.probing.plain_values import describe

CHANGED = "arguments changed"
RETURNS = "what it returns"
RESULT = "result"
NO_GRADIENT = "none: the result is not connected to it"
OVERWRITTEN = "backward() fails: a tensor was changed in place"
UNREADABLE = "not available: the result has the wrong form"


def gradient_name(argument: str) -> str:
    return f"gradient for {argument}"


class Call:
    """Calls a function, and notes what it returns and which arguments it changes.

    Arguments go by position, so a student may rename them. Those named in `tracked` carry
    gradients, but are not leaves: changing one in place is then seen instead of raising.
    """

    def __init__(self, function: Callable, arguments: dict[str, Any], *tracked: str) -> None:
        self.leaves = {name: arguments[name].detach().requires_grad_() for name in tracked}
        passed = arguments | {name: leaf.clone() for name, leaf in self.leaves.items()}
        before = {name: _snapshot(value) for name, value in passed.items()}
        self.result = function(*passed.values())
        changed = [name for name, value in passed.items() if _snapshot(value) != before[name]]
        self.observed: dict[str, Any] = {
            RETURNS: describe(self.result),
            RESULT: self.result,
            CHANGED: ", ".join(changed) or "none",
        }

    def with_gradients(self, score: Callable[[Any], Tensor] | None = None) -> dict[str, Any]:
        """The observations, plus the gradient of `score(result)` for each tracked argument."""
        found = gradients(lambda: (score or weighted_sum)(self.result), list(self.leaves.values()))
        return self.observed | dict(zip(map(gradient_name, self.leaves), found, strict=True))


def _snapshot(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.detach().cpu().numpy().tobytes()
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return [_snapshot(item) for item in value]
    return repr(value) if isinstance(value, int | float | str | dict) else None


def weights_like(values: Tensor) -> Tensor:
    """Uneven weights for a sum. Under a plain sum, values that add up to 1 have no gradient."""
    return (torch.arange(values.numel()) * 2.4).cos().view(values.shape)


def weighted_sum(values: Any) -> Tensor:
    values = torch.as_tensor(values)  # a Python number has a value, though no gradient
    return (values * weights_like(values)).sum()


def gradients(score: Callable[[], Tensor], leaves: list[Tensor]) -> list[Tensor | str]:
    try:
        total = score()
    except (TypeError, AttributeError, IndexError, ValueError, RuntimeError):
        return [UNREADABLE] * len(leaves)
    if not total.requires_grad:
        return [NO_GRADIENT] * len(leaves)
    try:
        found = torch.autograd.grad(total, leaves, allow_unused=True)
    except RuntimeError as error:
        in_place = "inplace operation" in str(error)
        return [OVERWRITTEN if in_place else "backward() fails"] * len(leaves)
    return [NO_GRADIENT if gradient is None else gradient for gradient in found]


def plain_probe(*tracked: str) -> Callable[..., dict[str, Any]]:
    """The probe for a function that only needs calling, and perhaps differentiating."""

    def probe(function: Callable, /, **arguments: Any) -> dict[str, Any]:
        call = Call(function, arguments, *tracked)
        return call.with_gradients() if tracked else call.observed

    return probe
