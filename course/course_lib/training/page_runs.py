"""Lab 6's runs: a page reader, trained and then scored on pages that it has never seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.data.pages import BLANK, SIDE, random_pages, typed_page
from course_lib.models.moe import MoEModel, Router
from course_lib.models.page_reader import seeded_reader
from course_lib.models.sampling import evaluating
from course_lib.training.recipe import Recipe
from course_lib.training.small_runs import SmallRun, small_recipe
from course_lib.training.telemetry import Row
from course_lib.training.watched_router import WatchedRouter

BLANK_SHARE = 0.75
HELD_OUT_CHARACTERS = 3000
HELD_OUT_SEED = 2**31  # far above any seed that a lab trains with
WATCHED_TEXT = "Null experts win"  # the page whose compute map is recorded during training
COLUMNS = {
    "character_loss": "loss on characters",
    "blank_loss": "loss on blanks",
    "experts": "experts: mean",
    "character_experts": "experts: character",
    "blank_experts": "experts: blank",
}


class PageOutputs(NamedTuple):
    logits: Tensor  # (pages, patches, symbols)
    layer_experts: Tensor  # (layers, pages, patches): the number of routed experts used
    flops: float  # per patch, in the whole model

    @property
    def experts(self) -> Tensor:
        """(pages, patches): the mean over the layers."""
        return self.layer_experts.float().mean(dim=0)


def read(model: MoEModel, pages: Tensor) -> PageOutputs:
    with evaluating(model):
        features, routings = model.features(pages)
        used = torch.stack([routing.experts_per_token for routing in routings])
        logits = F.linear(features, model.head)
    flops = model.flops_per_token(routings).item()
    return PageOutputs(logits, used.view(-1, *pages.shape[:2]), flops)


@cache
def held_out_pages(blank_share: float) -> tuple[Tensor, Tensor]:
    """The pages that all runs are scored on. Any share of blanks has about as many characters."""
    count = round(HELD_OUT_CHARACTERS / (SIDE * SIDE * max(1 - blank_share, 0.05)))
    return random_pages(count, blank_share, torch.Generator().manual_seed(HELD_OUT_SEED))


def held_out_scores(model: MoEModel, blank_share: float) -> Row:
    """Scores a model on the held-out pages. On full pages, the figures for blanks are NaN."""
    pages, labels = held_out_pages(blank_share)
    reading = read(model, pages)
    losses = F.cross_entropy(reading.logits.transpose(1, 2), labels, reduction="none")
    scores: Row = {"experts": reading.experts.mean().item(), "held_out_flops": reading.flops}
    lengths = max(model.config.top_k, int(reading.layer_experts.max())) + 1
    for kind, where in {"character": labels != BLANK, "blank": labels == BLANK}.items():
        used = reading.layer_experts[:, where].flatten()
        scores[f"{kind}_loss"] = losses[where].mean().item()
        scores[f"{kind}_experts"] = used.float().mean().item()
        scores[f"{kind}_counts"] = used.bincount(minlength=lengths).tolist()
    return scores


@dataclass
class PageTask:
    blank_share: float
    eval_every: int = 10
    loss_key: ClassVar[str] = "character_loss"

    def batches(self, model: MoEModel, recipe: Recipe) -> Iterator[tuple[Tensor, Tensor]]:
        source = torch.Generator().manual_seed(recipe.seed)
        while True:
            yield random_pages(recipe.batch, self.blank_share, source)

    def evaluate(self, model: MoEModel, is_last: bool) -> Row:
        row = {"compute_map": read(model, typed_page(WATCHED_TEXT)[0][None]).experts[0].tolist()}
        return row | held_out_scores(model, self.blank_share) if is_last else row

    def figures(self, run: SmallRun) -> dict[str, float]:
        scores = {column: run.telemetry[-1][score] for score, column in COLUMNS.items()}
        flops = fmean(row["flops_per_token"] for row in run.telemetry)
        return scores | {"thousand FLOPs per patch": flops / 1000}


def page_run(
    seed: int,
    top_k: int,
    rho: float = 1.0,
    router: str | Router = "null",
    blank_share: float = BLANK_SHARE,
    **changes: Any,
) -> SmallRun:
    """An untrained run. `router` is a name or any callable; `changes` go into the recipe."""
    settings = {"steps": 400, "batch": 8, "lr": 0.01, "seed": seed}
    settings["budget_rate"] = 0.5 if router == "threshold" else 0.0
    router = router if isinstance(router, str) else WatchedRouter(router)
    model = seeded_reader(seed, top_k, rho, router)
    return SmallRun(model, small_recipe(**settings | changes), PageTask(blank_share))
