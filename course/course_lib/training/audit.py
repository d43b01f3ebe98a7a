"""Did a router keep to the rules of lab 6's challenge: equal training, equal compute, no leak?"""

from collections.abc import Iterator
from dataclasses import asdict
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from course_lib.models.moe import MoEModel
from course_lib.models.sampling import evaluating
from course_lib.training.arms import Arm, paired
from course_lib.training.small_runs import SmallRun
from course_lib.training.watched_router import WatchedRouter

FLOPS_ALLOWANCE = 0.03
ROUTER_SETTINGS = ("balance_weight", "z_weight", "budget_rate")  # a router may choose its own


class Finding(NamedTuple):
    rule: str
    is_kept: bool
    evidence: str

    def __str__(self) -> str:
        return f"{'✓' if self.is_kept else '✗'} {self.rule}: {self.evidence}"


def chosen_experts(model: MoEModel, page: Tensor, layer: int = -1) -> Tensor:
    """(patches, pixels) -> (patches, choices) in one layer."""
    with evaluating(model):
        return model.features(page[None])[1][layer].experts


def audit(arm: Arm, baseline: Arm) -> list[Finding]:
    """Checks that an arm with a student's router kept the challenge's rules."""
    arm, baseline = paired({"arm": arm, "baseline": baseline}).values()
    return [_training(arm.first, baseline.first), _compute(arm, baseline), _causality(arm)]


def _training(run: SmallRun, baseline: SmallRun) -> Finding:
    def settings(of: SmallRun) -> dict[str, Any]:
        return asdict(of.recipe) | vars(of.task)

    differences = [
        f"{name} is {settings(run)[name]}, and the baseline's is {theirs}"
        for name, theirs in settings(baseline).items()
        if name not in ROUTER_SETTINGS and settings(run)[name] != theirs
    ]
    evidence = "; ".join(differences) or "the baseline's pages, steps and optimizer"
    return Finding("Same training", not differences, f"{evidence}.")


def _compute(arm: Arm, baseline: Arm) -> Finding:
    def in_training(of: Arm) -> float:
        return fmean(run.flops_spent()[-1].item() for run in of.runs.values())

    own = _routers_own_flops(arm.first.model)
    training = in_training(arm) * (1 + own / arm.flops) / in_training(baseline) - 1
    held_out = (arm.mean("held_out_flops") + own) / baseline.mean("held_out_flops") - 1
    return Finding(
        "Same compute",
        max(training, held_out) <= FLOPS_ALLOWANCE,
        f"it used {arm.experts:.2f} experts a patch. Its FLOPs against the baseline's are "
        f"{training:+.1%} over all of training, and {held_out:+.1%} on held-out pages "
        f"({FLOPS_ALLOWANCE:+.0%} is allowed).",
    )


def _routers_own_flops(model: MoEModel) -> float:
    """The FLOPs for each patch of the matrix products that a student's routers add."""
    config = model.config
    logits = torch.randn(1, config.context, config.n_experts + 1, generator=torch.Generator())
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        for watched in _watched(model):
            watched.router(logits.clone(), torch.zeros(()), config)
    return counter.get_total_flops() / config.context


def _causality(arm: Arm) -> Finding:
    routers = [router for run in arm.runs.values() for router in _watched(run.model)]
    tests, leaks = (sum(int(getattr(r, name)) for r in routers) for name in ("tests", "leaks"))
    if any(router.unrepeatable for router in routers):
        return Finding(
            "Causal",
            False,
            "this cannot be tested, as the router gave two results for the same logits. Keep its "
            "state in an object's attributes, and draw random numbers with torch.rand.",
        )
    return Finding(
        "Causal",
        not leaks,
        f"later patches changed the routing of earlier ones in {leaks} of {tests} tests, made "
        "during training and on held-out pages.",
    )


def _watched(model: MoEModel) -> Iterator[WatchedRouter]:
    return (module for module in model.modules() if isinstance(module, WatchedRouter))
