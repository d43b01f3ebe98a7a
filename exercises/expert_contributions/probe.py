import torch

from course_lib.checks.probing import (
    ORDINARY,
    SMALL_AXES,
    Case,
    Clause,
    Draw,
    Exercise,
    leaves_arguments_alone,
    returns,
)
from course_lib.checks.probing.gpt2_checkpoints import experts_showing_the_gelu, stacked_experts

BENT = "when the hidden values are near -2.7, where the forms of GELU differ most"
# So that the form of the GELU shows only in the case that is about it.
TOLERANCE = 5e-3
WORKED = {
    "x": torch.tensor([[10.0], [-30], [6]]),
    "experts": (
        torch.tensor([[[1.0]], [[-1]]]),
        torch.zeros(2, 1),
        torch.tensor([[[2.0]], [[1]]]),
    ),
    "means": torch.tensor([[10.0], [15]]),
}


def cases(draw: Draw) -> list[Case]:
    def case(kind: str, tokens: int, n_experts: int, width: int, size: int) -> Case:
        experts, means = (
            stacked_experts(draw, n_experts, width, size),
            draw.floats(n_experts, width),
        )
        if kind == BENT:
            experts, means = experts_showing_the_gelu(experts), means / 100
        inputs = {"x": draw.floats(tokens, width), "experts": tuple(experts), "means": means}
        return Case(inputs, kind, TOLERANCE)

    sizes = draw.size(3, 7, 9), draw.size(2, 5, 6), draw.size(2, 4, 4), draw.size(1, 2, 3)
    return [
        case(ORDINARY, *sizes),
        case(BENT, *sizes),
        case(SMALL_AXES, 3, 3, 3, 3),
        case(SMALL_AXES, 1, 1, 2, 2),
    ]


EXERCISE = Exercise(
    clauses=(
        Clause("It is the squared distance of each expert's output from its mean.", 3, core=True),
        Clause("The GELU is the tanh form.", 1, kinds=(BENT,)),
        Clause("One token, one expert and axes of equal size work.", 1, kinds=(SMALL_AXES,)),
        returns("a tensor of shape (tokens, N)"),
        leaves_arguments_alone(),
    ),
    cases=cases,
    worked_examples=[Case(WORKED)],
)
