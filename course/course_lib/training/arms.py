"""The arms of an experiment, and how two of them are compared."""

import math
from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.training.small_runs import SmallRun

Name = TypeVar("Name")


class Arm:
    """One setting of an experiment, with a run for each seed."""

    def __init__(self, runs: Mapping[int, SmallRun]) -> None:
        self._runs = dict(sorted(runs.items()))

    @property
    def runs(self) -> dict[int, SmallRun]:
        """The runs by seed, in order."""
        for run in self._runs.values():
            run.require_current()
        return self._runs

    @property
    def first(self) -> SmallRun:
        return next(iter(self.runs.values()))

    @property
    def losses(self) -> list[float]:
        """Each run's loss on held-out data, in the order of the seeds."""
        return [run.loss for run in self.runs.values()]

    @property
    def loss(self) -> float:
        return fmean(self.losses)

    @property
    def flops(self) -> float:
        """What the whole model really spent on a token, as a mean over all of training."""
        return fmean(row["flops_per_token"] for run in self.runs.values() for row in run.telemetry)

    @property
    def experts(self) -> float:
        """Routed experts per token and layer, on lab 6's held-out pages."""
        return self.mean("experts")

    def mean(self, score: str) -> float:
        """The mean over the seeds of one figure of the last step."""
        return fmean(run.telemetry[-1][score] for run in self.runs.values())

    def curves(self) -> tuple[Tensor, Tensor]:
        """Forward FLOPs spent so far, and held-out loss: each (seed, evaluation)."""
        spent, losses = [], []
        for run in self.runs.values():
            rows = [row for row in run.telemetry if run.task.loss_key in row]
            spent.append(run.flops_spent()[[row["step"] - 1 for row in rows]])
            losses.append([row[run.task.loss_key] for row in rows])
        return torch.stack(spent), torch.tensor(losses)

    def figures(self) -> dict[str, float]:
        """The arm's row in a table: means over the seeds."""
        rows = [run.task.figures(run) for run in self.runs.values()]
        return {"seeds": len(rows)} | {name: fmean(row[name] for row in rows) for name in rows[0]}


def arms_of(runs: Mapping[tuple[Any, int], SmallRun]) -> dict[Any, Arm]:
    """Runs that are named (arm, seed), grouped by arm."""
    return {
        name: Arm({seed: run for (arm, seed), run in runs.items() if arm == name})
        for name, _ in runs
    }


def paired(arms: Mapping[Name, Arm]) -> dict[Name, Arm]:
    """The same arms, cut down to the seeds that all of them ran with."""
    seeds = set.intersection(*(set(arm.runs) for arm in arms.values()))
    if not seeds:
        raise CourseError("These arms share no seed. After a change of SEED, train them all again.")
    return {name: Arm({seed: arm.runs[seed] for seed in seeds}) for name, arm in arms.items()}


def t_value(pairs: int) -> float:
    """How many standard errors a 95% interval reaches to each side: Student's t."""
    if pairs < 2:
        raise CourseError(f"An interval needs at least 2 seeds, not {pairs}.")
    step = 1e-4
    middles = torch.arange(step / 2, 13, step, dtype=torch.float64)
    density = torch.distributions.StudentT(pairs - 1.0).log_prob(middles).exp()
    inside = 2 * step * density.cumsum(0)
    return round(middles[torch.searchsorted(inside, 0.95)].item(), 3)


class Gain(NamedTuple):
    """A baseline's loss minus an arm's in each pair, with the 95% interval of their mean."""

    by_pair: list[float]
    low: float
    high: float

    @classmethod
    def of(cls, arm: Arm, baseline: Arm) -> "Gain":
        own, base = paired({"arm": arm, "baseline": baseline}).values()
        return cls.from_pairs([b - a for a, b in zip(own.losses, base.losses, strict=True)])

    @classmethod
    def from_pairs(cls, gains: list[float]) -> "Gain":
        if len(gains) < 2:
            return cls(gains, -math.inf, math.inf)
        reach = t_value(len(gains)) * stdev(gains) / math.sqrt(len(gains))
        return cls(gains, fmean(gains) - reach, fmean(gains) + reach)

    @property
    def mean(self) -> float:
        return fmean(self.by_pair)

    def __str__(self) -> str:
        if len(self.by_pair) < 2:
            return f"gain {self.by_pair[0]:+.3f} on one seed, which cannot show more than luck"
        verdict = "better" if self.low > 0 else "worse" if self.high < 0 else "too close to tell"
        return (
            f"gains {', '.join(f'{gain:+.3f}' for gain in self.by_pair)}; mean "
            f"{self.mean:+.3f}, 95% interval {self.low:+.3f} to {self.high:+.3f}: "
            f"{verdict}"
        )


def compare_arms(arms: Mapping[str, Arm]) -> list[str]:
    """What each arm shows against the first, and nothing more."""
    (base_name, base), *others = arms.items()
    return [f"{name}, against {base_name}\n    {Gain.of(arm, base)}" for name, arm in others]
