from typing import Any

import numpy as np
import torch

from course_lib.checks.probing import (
    ORDINARY,
    RESULT,
    SMALL_AXES,
    Case,
    Clause,
    Draw,
    Exercise,
    Facts,
    leaves_arguments_alone,
    returns,
)

COLUMNS = "each expert's columns of w_in, sorted"
BIASES = "each expert's entries of b_in, sorted"
ROWS = "each expert's rows of w_out, sorted"
NEURONS = "each expert's neurons, sorted, each as its column, its bias and its row"

WORKED = {
    "w_in": torch.tensor([[1.0, 2, 3, 4]]),
    "b_in": torch.tensor([0.1, 0.2, 0.3, 0.4]),
    "w_out": torch.tensor([[10.0], [20], [30], [40]]),
    "group": torch.tensor([1, 0, 0, 1]),
}


def cases(draw: Draw) -> list[Case]:
    def case(kind: str, n_experts: int, width: int, size: int) -> Case:
        neurons = n_experts * size
        inputs = {"w_in": draw.floats(width, neurons), "b_in": draw.floats(neurons)}
        inputs["w_out"] = draw.floats(neurons, width)
        in_order, group = torch.arange(neurons) // size, None
        while group is None or (n_experts > 1 and group.equal(in_order)):
            group = in_order[draw.choices(1, neurons, neurons)[0]]
        return Case(inputs | {"group": group}, kind)

    return [
        case(ORDINARY, draw.size(2, 4, 5), draw.size(2, 6, 7), 3),
        case(SMALL_AXES, 3, 3, 3),
        case(SMALL_AXES, 1, 2, 3),
        case(SMALL_AXES, 3, 2, 1),
    ]


def facts(case: Case, observed: dict[str, Any]) -> Facts:
    """An expert's neurons may be in any order, so they are sorted."""
    w_in, b_in, w_out = map(np.array, observed[RESULT])
    parts = {COLUMNS: w_in.transpose(0, 2, 1), BIASES: b_in[:, :, None], ROWS: w_out}
    parts[NEURONS] = np.concatenate(list(parts.values()), axis=2)
    return {fact: [sorted(expert) for expert in part.tolist()] for fact, part in parts.items()}


EXERCISE = Exercise(
    clauses=(
        Clause("Each expert has its own neurons' columns of `w_in`.", 2, (COLUMNS,), core=True),
        Clause("It has their entries of `b_in`.", 1, (BIASES,), core=True),
        Clause("It has their rows of `w_out`.", 2, (ROWS,), core=True),
        Clause(
            "A neuron has the same place in all three.",
            2,
            (NEURONS,),
            (ORDINARY, SMALL_AXES),
            core=True,
        ),
        returns("three tensors of the stated shapes", ORDINARY, SMALL_AXES),
        leaves_arguments_alone(),
    ),
    cases=cases,
    facts=facts,
    worked_examples=[Case(WORKED)],
    symptoms={
        COLUMNS: "An expert's `w_in` does not hold the columns of its own neurons.",
        BIASES: "An expert's `b_in` does not hold the biases of its own neurons.",
        ROWS: "An expert's `w_out` does not hold the rows of its own neurons.",
    },
)
