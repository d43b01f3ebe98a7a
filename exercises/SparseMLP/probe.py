from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from course_lib.checks.probing import (
    CHANGED,
    ORDINARY,
    SMALL_AXES,
    Call,
    Case,
    Clause,
    Draw,
    Exercise,
    flop_counter,
    leaves_arguments_alone,
    part_is_right,
    returns,
)
from course_lib.checks.probing.gpt2_checkpoints import stacked_experts

ALL = "when every expert is kept"
NONE = "when every expert is skipped"
SPARSE = "when a quarter of the experts are kept"
WASTES = "it does the arithmetic of nearly all the experts"
ASKED = "calls of the rule in one forward pass"
CONVERTS = "after .double(), it works on float64"
REPEATS = "a second call gives the same result"


def linear_experts(x: Tensor, keep: Tensor, experts: tuple) -> Tensor:
    """In place of `run_experts`. It is right only where the GELU changes nothing, as here."""
    if x.ndim != 2 or keep.shape != (len(x), len(experts[0])) or keep.dtype != torch.bool:
        raise ValueError("run_experts needs x as (tokens, width), and keep as (tokens, N) booleans")
    if {weight.dtype for weight in experts} != {x.dtype}:
        raise RuntimeError("x and the experts' weights must have the same dtype")
    x, kept, w_in, b_in, w_out = (each.detach().numpy() for each in (x, keep, *experts))
    hidden = np.einsum("td,eds->tes", x, w_in) + b_in
    return torch.from_numpy(np.einsum("te,tes,esd->td", kept.astype(x.dtype), hidden, w_out))


def cases(draw: Draw) -> list[Case]:
    def case(kind: str, share: float, batch: int, time: int, n: int, width: int, size: int) -> Case:
        w_in, b_in, w_out = stacked_experts(draw, n, width, size)
        x, router = draw.floats(batch, time, width), draw.floats(n, width)
        scores = (x @ router.T).flatten().sort(descending=True).values
        edges = torch.cat([scores[:1] + 2, scores, scores[-1:] - 2])
        inputs = {
            "experts": (w_in / width, b_in + 10, w_out / size),
            "means": draw.floats(n, width),
            "b_out": draw.floats(width),
            "router": router,
            "bar": edges[round(share * len(scores)) :][:2].mean().item() + 1e-4,
            "x": x,
        }
        told = f"random weights, {n} experts, and x of shape {batch, time, width}, {kind}."
        return Case(inputs, kind, told_as=told)

    sizes = draw.size(1, 2, 2), draw.size(2, 4, 5), draw.size(3, 6, 7), draw.size(2, 3, 3), 2
    return [
        case(ALL, 1, *sizes),
        case(NONE, 0, *sizes),
        case(ORDINARY, 0.4, *sizes),
        case(SMALL_AXES, 0.4, 3, 3, 3, 3, 3),
        case(SMALL_AXES, 0.4, 1, 1, 3, 2, 1),
        *([] if draw.tiny else [case(SPARSE, 0.25, 2, 4, 8, 12, 10)]),
    ]


def probe(
    kind: Callable,
    experts: tuple,
    means: Tensor,
    b_out: Tensor,
    router: Tensor,
    bar: float,
    x: Tensor,
) -> dict[str, Any]:
    asked = []

    def rule(scores: Tensor) -> Tensor:
        if scores.shape[1:] != (len(means),):
            raise ValueError(f"the rule needs scores as (tokens, N), not {tuple(scores.shape)}")
        asked.append(scores)
        return scores > bar

    linear = nn.Linear(x.shape[2], len(means), bias=False).requires_grad_(False)
    linear.weight.copy_(router)
    given = torch.cat([tensor.flatten() for tensor in (*experts, means, b_out)])
    module = kind(experts, means, b_out, linear, rule)
    with torch.no_grad():
        with flop_counter() as counter:
            call = Call(module, {"x": x.clone()})
        observed = call.observed | {ASKED: len(asked)}
        all_experts = 4 * experts[0].numel() * x.shape[:2].numel()
        observed[WASTES] = counter.get_total_flops() > 0.7 * all_experts
        first = torch.as_tensor(call.result).tolist()
        observed[REPEATS] = torch.as_tensor(module(x.clone())).tolist() == first
        if not given.equal(torch.cat([tensor.flatten() for tensor in (*experts, means, b_out)])):
            observed[CHANGED] = "the tensors that it was built from"
        try:
            observed[CONVERTS] = _converts(module, x)
        except RuntimeError:
            observed[CONVERTS] = False
    return observed


def _converts(module: nn.Module, x: Tensor) -> bool:
    return torch.as_tensor(module.double()(x.double())).dtype == torch.float64


EXERCISE = Exercise(
    clauses=(
        part_is_right(
            "With every expert kept, it is the dense layer.",
            ALL,
            "It is wrong even when every expert is kept, and no mean is needed. The result should "
            "then be the experts' sum, plus `b_out` once.",
        ),
        part_is_right(
            "With every expert skipped, it is `b_out` plus all the means.",
            NONE,
            "The kept experts are right, but the skipped ones are not. Each should give its mean.",
        ),
        part_is_right(
            "Each token gets its kept experts, and the means of the others.",
            ORDINARY,
            "It is right with all experts or with none, but not with some. Look at which means a "
            "token gets, and at what the router and the rule are given.",
        ),
        Clause("One token, and axes of equal size, work.", 1, kinds=(SMALL_AXES, SPARSE)),
        Clause("It does not compute skipped experts.", 2, (WASTES,), (SPARSE,), essential=True),
        Clause("It asks the rule once, and keeps nothing between calls.", 1, (ASKED, REPEATS)),
        Clause("`.double()` converts all of its tensors.", 1, (CONVERTS,)),
        returns("a tensor of the shape of x"),
        leaves_arguments_alone(),
    ),
    cases=cases,
    probe=probe,
    stand_ins={"run_experts": linear_experts},
    symptoms={
        WASTES: "It does the work of experts that are skipped. Leave the experts to `run_experts`.",
        ASKED: "One forward pass calls the rule {got} times. A random rule would then disagree "
        "with itself.",
        CONVERTS: "After `.double()`, it fails on float64. A module converts only the tensors that "
        "are its buffers or parameters, and a new tensor needs the dtype of x.",
    },
)
