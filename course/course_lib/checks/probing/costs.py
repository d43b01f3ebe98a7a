"""Clauses about how much work an answer does. Work is counted, and never timed."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from course_lib.checks.probing.exercise import ORDINARY, Clause, Exercise

FLOPS = "floating-point operations"


def _per_output(*_: Any, out_shape: torch.Size, **__: Any) -> int:
    return math.prod(out_shape)


def _per_input(shape: torch.Size, *_: Any, **__: Any) -> int:
    return math.prod(shape)


# torch counts only products of two matrices, so on its own it would miss `(x * w).sum()`.
_aten = torch.ops.aten
_ARITHMETIC = [name + end for name in ("mul", "div", "add", "sub", "addcmul") for end in ("", "_")]
_ALSO_COUNTED = {getattr(_aten, name): _per_output for name in _ARITHMETIC} | {
    _aten.sum: _per_input,
    _aten.mean: _per_input,
    _aten.dot: lambda x, *_, **__: 2 * math.prod(x),
    _aten.mv: lambda matrix, *_, **__: 2 * math.prod(matrix),
    _aten.addmv: lambda bias, matrix, *_, **__: 2 * math.prod(matrix),
    _aten._scaled_dot_product_flash_attention_for_cpu: (
        lambda q, k, v, *_, **__: sdpa_flop_count(q, k, v)
    ),
}


def flop_counter() -> FlopCounterMode:
    """Use it in a `with` statement, and then call its `get_total_flops()`."""
    return FlopCounterMode(display=False, custom_mapping=_ALSO_COUNTED)


def at_most(slack: float) -> Callable[[Any, Any], bool]:
    """A rule for `Case(compare=...)`: a count may be up to `slack` times the answer key's."""
    return partial(_is_within, slack)


def _is_within(slack: float, got: Any, expected: Any) -> bool:
    return all(isinstance(n, int | float) for n in (got, expected)) and got <= slack * expected


def with_cost(exercise: Exercise, slack: float, kind: str = ORDINARY) -> Exercise:
    """Adds a clause: in this kind of case, an answer may do `slack` times the key's FLOPs.

    For a module, these are the FLOPs of its `forward`.
    """

    def probe(answer: Any, /, **inputs: Any) -> dict[str, Any]:
        counts = []

        def counted(function: Callable, /, *arguments: Any, **options: Any) -> Any:
            with flop_counter() as counter:
                result = function(*arguments, **options)
            counts.append(counter.get_total_flops())
            return result

        def built(*arguments: Any) -> Any:
            module = answer(*arguments)
            module.forward = partial(counted, module.forward)
            return module

        watched = built if isinstance(answer, type) else partial(counted, answer)
        return exercise.probe(watched, **inputs) | {FLOPS: sum(counts)}

    text = f"It does at most {slack:g} times the arithmetic that is needed."
    symptom = "It makes {got} floating-point operations, where {expected} are enough."
    return replace(
        exercise,
        clauses=(*exercise.clauses, Clause(text, 3, (FLOPS,), (kind,), essential=True)),
        cases=lambda draw: [
            replace(case, compare={**case.compare, FLOPS: at_most(slack)})
            for case in exercise.cases(draw)
        ],
        probe=probe,
        symptoms={**exercise.symptoms, FLOPS: symptom},
    )
