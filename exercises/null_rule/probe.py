from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from course_lib.checks.probing import (
    CHANGED,
    ORDINARY,
    Call,
    Case,
    Clause,
    Draw,
    Exercise,
    Facts,
    leaves_arguments_alone,
    returns,
)

OTHER = "the scores that the rule is then given"
KEPT = "calibration scores that the rule keeps"
OFF_BUDGET = "how many calibration scores it keeps beyond its budget"
CAUSAL = "each token is treated the same alone as among the others"
SEPARATE = "making a second rule leaves the first as it was"
ENDS = "when rho is 0 or 1"
LEEWAY = 2  # scores

WORKED = {
    "scores": torch.tensor([[9.0, 1], [8, 7], [2, 3], [6, 0]]),
    "rho": 0.5,
    OTHER: torch.tensor([[10.0, 12], [-1, 11], [-2, -3]]),
}


def cases(draw: Draw) -> list[Case]:
    tokens, n_experts = draw.size(6, 30, 40), draw.size(3, 5, 7)

    def case(rho: float, share_above: float) -> Case:
        # Skewed, and with some experts and some tokens higher than the others.
        spread = draw.floats(tokens, n_experts) + draw.floats(n_experts) + draw.floats(tokens, 1)
        ranks = spread.flatten().argsort().argsort().view_as(spread) / spread.numel()
        scores = (12 * ranks**2 + ranks + draw.number(-9, -1)).round(decimals=3)
        best_first, budget = scores.flatten().sort(descending=True).values, rho * scores.numel()
        if rho in (0, 1):
            high, low = best_first[:1] + 50, best_first[-1:] - 50
        else:  # they come close to the bar, but stay clear of every place where it may stand
            high = best_first[: int(budget) - LEEWAY - 1][-8:] + 0.001
            low = best_first[int(budget) + LEEWAY + 2 :][:8] - 0.001
        count = draw.size(3, 6, 8) * n_experts
        picks = [
            draw.random.choice(high if place < share_above * count else low)
            for place in draw.random.sample(range(count), count)
        ]
        inputs = {"scores": scores, "rho": rho, OTHER: torch.stack(picks).view(-1, n_experts)}
        return Case(inputs, ENDS if rho in (0, 1) else ORDINARY)

    return [
        case(draw.number(0.25, 0.3), share_above=0.7),
        case(draw.number(0.68, 0.73), share_above=0.3),
        case(1.0, share_above=0.5),
        case(0.0, share_above=0.5),
    ]


def probe(null_rule: Callable, **inputs: Any) -> dict[str, Any]:
    other: Tensor = inputs.pop(OTHER)
    scores = inputs["scores"].clone()
    making = Call(null_rule, inputs)
    rule = making.result
    call = Call(rule, {OTHER: other.clone()})
    together = torch.as_tensor(call.result).clone()
    observed = call.observed | {KEPT: torch.as_tensor(rule(scores.clone())).count_nonzero()}
    alone = [torch.as_tensor(rule(row[None].clone())).flatten() for row in other]
    observed[CAUSAL] = torch.cat(alone).tolist() == together.flatten().tolist()
    before = torch.as_tensor(rule(other.clone())).tolist()
    null_rule(scores + 100, 0.5)
    observed[SEPARATE] = torch.as_tensor(rule(other.clone())).tolist() == before
    return observed | ({} if making.observed[CHANGED] == "none" else {CHANGED: "scores"})


def facts(case: Case, observed: dict[str, Any]) -> Facts:
    off = observed[KEPT] - case.inputs["rho"] * case.inputs["scores"].numel()
    return {OFF_BUDGET: round(off) if abs(off) > LEEWAY + 1e-6 else 0}


EXERCISE = Exercise(
    clauses=(
        Clause("On the calibration scores, it keeps the share `rho`.", 3, (OFF_BUDGET,), core=True),
        Clause(
            "It is causal: no token's experts depend on another's.", 2, (CAUSAL,), essential=True
        ),
        Clause("On other scores, it keeps those above that one bar.", 3, core=True),
        Clause("At a `rho` of 1 it keeps everything, and at 0 nothing.", 1, kinds=(ENDS,)),
        Clause("Each rule has a bar of its own.", 1, (SEPARATE,)),
        returns(
            "a function that gives a boolean tensor of the shape of its scores", ORDINARY, ENDS
        ),
        leaves_arguments_alone(),
    ),
    cases=cases,
    probe=probe,
    facts=facts,
    worked_examples=[Case(WORKED)],
    symptoms={
        OFF_BUDGET: "On the calibration scores themselves, it misses the budget by {got} scores.",
        CAUSAL: "The rule treats a token differently alone than among others. The bar must come "
        "from the calibration scores only, and then stay where it is.",
        SEPARATE: "Making a second rule moves the first one's bar. Each layer needs its own.",
    },
)
