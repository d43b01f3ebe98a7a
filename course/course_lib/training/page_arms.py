"""Finished page runs, grouped into the arms of an experiment."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch

from course_lib.errors import CourseError
from course_lib.training.small_runs import SmallRun

COLUMNS = {
    "character_loss": "loss on characters",
    "blank_loss": "loss on blanks",
    "experts": "experts: mean",
    "character_experts": "experts: character",
    "blank_experts": "experts: blank",
}


@dataclass(frozen=True)
class PageArm:
    """One setting, with a run for each seed."""

    runs: Mapping[int, SmallRun]

    def mean(self, score: str) -> float:
        """Of a held-out score, over the seeds."""
        return fmean(run.telemetry[-1][score] for run in self.runs.values())

    @property
    def losses(self) -> list[float]:
        """On held-out characters, in the order of the seeds."""
        return [self.runs[seed].telemetry[-1]["character_loss"] for seed in sorted(self.runs)]

    @property
    def loss(self) -> float:
        return fmean(self.losses)

    @property
    def experts(self) -> float:
        """Routed experts per patch and layer, on the held-out pages."""
        return self.mean("experts")

    @property
    def flops(self) -> float:
        """What the whole model really spent on a patch, as a mean over all of training."""
        return fmean(row["flops_per_token"] for run in self.runs.values() for row in run.telemetry)

    def on(self, seeds: Collection[int]) -> "PageArm":
        return PageArm({seed: self.runs[seed] for seed in seeds})

    def figures(self) -> dict[str, float]:
        scores = {column: self.mean(score) for score, column in COLUMNS.items()}
        return scores | {"FLOPs per patch": round(self.flops)}


def page_arms(runs: Mapping[tuple[Any, int], SmallRun]) -> dict[Any, PageArm]:
    """Runs that are named (arm, seed), grouped by arm."""
    return {
        name: PageArm({seed: run for (arm, seed), run in runs.items() if arm == name})
        for name, _ in runs
    }


def shared_seeds(arms: Iterable[PageArm]) -> list[int]:
    """Arms are compared only on the seeds that all of them ran with."""
    seeds = set.intersection(*(set(arm.runs) for arm in arms))
    if not seeds:
        raise CourseError("These arms share no seed. After a change of SEED, train them all again.")
    return sorted(seeds)


def t_value(pairs: int) -> float:
    """How many standard errors a 95% interval reaches to each side: Student's t."""
    if pairs < 2:
        raise CourseError(f"An interval needs at least 2 seeds, not {pairs}.")
    step = 1e-4
    middles = torch.arange(step / 2, 13, step, dtype=torch.float64)
    density = torch.distributions.StudentT(pairs - 1.0).log_prob(middles).exp()
    inside = 2 * step * density.cumsum(0)
    return round(middles[torch.searchsorted(inside, 0.95)].item(), 3)
