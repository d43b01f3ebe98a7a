from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from course_lib.checks.probing import (
    ORDINARY,
    SMALL_AXES,
    Call,
    Case,
    Clause,
    Draw,
    Exercise,
    gradients_reach,
    leaves_arguments_alone,
    returns,
    with_cost,
)
from course_lib.checks.probing.gpt2_checkpoints import experts_showing_the_gelu, stacked_experts

BENT = "when the hidden values are near -2.7, where the forms of GELU differ most"
IDLE = "when a token keeps no expert, or an expert gets no token"
SPARSE = "when a quarter of the experts are kept"
LOOPS = "twice the tokens take more calls of torch"
COPIES = "it makes a tensor larger than every expert's output for every token"

# So that the form of the GELU shows only in the case that is about it.
TOLERANCE = 5e-3
WORKED = {
    "x": torch.tensor([[10.0], [20], [30]]),
    "keep": torch.tensor([[True, True], [False, False], [False, True]]),
    "experts": (torch.ones(2, 1, 1), torch.zeros(2, 1), torch.tensor([[[2.0]], [[-0.5]]])),
}


class Meter(TorchDispatchMode):
    """Counts torch's operations, and notes the largest tensor that one of them gives."""

    operations = largest = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        self.largest = max([self.largest, *(t.untyped_storage().nbytes() for t in tensors)])
        self.operations += 1
        return result


def cases(draw: Draw) -> list[Case]:
    tokens, n, width, size = draw.size(3, 6, 7), draw.size(3, 5, 5), draw.size(2, 4, 4), 3

    def case(kind: str, keep: Tensor, width: int = width, size: int = size, told: str = "") -> Case:
        experts = stacked_experts(draw, keep.shape[1], width, size)
        experts = experts_showing_the_gelu(experts) if kind == BENT else experts
        inputs = {"x": draw.floats(len(keep), width), "keep": keep, "experts": tuple(experts)}
        return Case(inputs, kind, TOLERANCE, told)

    def keeping(counts: list[int], n: int) -> Tensor:
        return draw.choices(len(counts), n, n) < torch.tensor(counts)[:, None]

    busy = keeping([n, *(1 + token % (n - 1) for token in range(tokens - 1))], n)
    idle = busy.clone()
    idle[1], idle[:, 0], idle[-1], idle[:, -1] = False, False, False, False
    # Tokens keep 1 or 3 experts in turn, and all experts are equally busy.
    quarter = torch.arange(64).view(16, 4) % 8
    keep = torch.zeros(32, 8, dtype=torch.bool)
    keep[0::2].scatter_(1, quarter[:, :1], True)
    keep[1::2].scatter_(1, quarter[:, 1:], True)
    told = "32 tokens of width 12, which keep 1 or 3 of 8 experts of size 10."
    return [
        case(ORDINARY, busy),
        case(IDLE, idle),
        case(IDLE, keeping([0, 0], n)),
        case(BENT, busy),
        case(SMALL_AXES, keeping([2, 1, 3], 3), width=3),
        case(SMALL_AXES, keeping([2], n), size=1),
        *([] if draw.tiny else [case(SPARSE, keep, 12, 10, told)]),
    ]


def probe(function: Callable, x: Tensor, keep: Tensor, experts: tuple) -> dict[str, Any]:
    meters = []
    for copies in (1, 2) if len(x) > 16 else ():
        arguments = x.repeat(copies, 1), keep.repeat(copies, 1), tuple(w.clone() for w in experts)
        with Meter() as meter:
            function(*arguments)
        meters.append(meter)
    observed = Call(function, {"x": x, "keep": keep, "experts": experts}, "x").with_gradients()
    if meters:
        observed[LOOPS] = meters[1].operations > meters[0].operations
        observed[COPIES] = meters[0].largest > x.nbytes * keep.shape[1]
    return observed


EXERCISE = with_cost(
    Exercise(
        clauses=(
            Clause("It is the sum of the outputs of each token's kept experts.", 4, core=True),
            Clause("A token may keep no expert, and an expert get no token.", 1, kinds=(IDLE,)),
            Clause("The GELU is the tanh form.", 1, kinds=(BENT,)),
            Clause("One token, many, and axes of equal size work.", 1, kinds=(SMALL_AXES, SPARSE)),
            Clause("It does not loop over the tokens.", 1, (LOOPS,), (SPARSE,)),
            Clause("It does not copy an expert's weights for each token.", 1, (COPIES,), (SPARSE,)),
            gradients_reach("x"),
            returns("a tensor of the shape of x", ORDINARY, IDLE),
            leaves_arguments_alone(),
        ),
        cases=cases,
        probe=probe,
        worked_examples=[Case(WORKED, IDLE)],
        symptoms={
            LOOPS: "It takes more steps for more tokens. On real text, a loop over the tokens "
            "would be far slower than the dense layer. Loop over the experts.",
            COPIES: "It makes a very large tensor, such as a copy of an expert's weights for each "
            "of its tokens. In the real model, that would take gigabytes.",
        },
    ),
    slack=1.5,
    kind=SPARSE,
)
