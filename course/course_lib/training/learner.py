"""One training step of the null-expert model. The labs and `lmcourse train` share it."""

import math
from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor, nn

from course_lib import processes
from course_lib.errors import CourseError
from course_lib.models.moe import MoEModel, Routing
from course_lib.training.recipe import Recipe
from course_lib.training.telemetry import Figures, Row, loss_figures, read_rows, routing_figures


class Diverged(CourseError):
    """A loss or a gradient was not finite, so the weights are of no more use."""


class Learner:
    """A model with its optimizer."""

    def __init__(self, model: MoEModel, recipe: Recipe) -> None:
        self.model, self.recipe, self.weights = model, recipe, list(model.parameters())
        self.optimizer = torch.optim.AdamW(
            self.weights, betas=(0.9, 0.95), weight_decay=recipe.weight_decay, fused=True
        )

    def step(self, step: int, x: Tensor, y: Tensor) -> Row:
        """Make update number `step`, counted from 1, and return its row of telemetry."""
        return next(self.rows(step, [self.launch(step, x, y)]))

    def launch(self, step: int, x: Tensor, y: Tensor) -> Figures:
        """`step`, without reading anything back. A GPU may still be at work when it returns."""
        total, lm_loss, routings = self.losses(x, y)
        self.update(step, total)
        figures = self._figures(total, lm_loss, routings, self.model.flops_per_token(routings))
        if self.recipe.budget_rate:  # the controller: too few null choices raise a layer's bias
            shortfall = self.model.config.target_null_share - figures["per_layer_null_ratio"]
            self.biases += self.recipe.budget_rate * shortfall
            figures["null_bias"] = self.biases
        return figures

    def losses(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Routing]]:
        """The loss to train on, the language loss within it, and each layer's routing."""
        lm_loss, routings = self.model.loss(x, y)
        # The balance loss is about the whole batch: one process's share may rightly be lopsided.
        for routing in routings:
            routing.counts = processes.summed(routing.counts)
        auxiliary = self.recipe.balance_weight * sum(routing.balance_loss for routing in routings)
        auxiliary += self.recipe.z_weight * sum(routing.z_loss for routing in routings)
        return lm_loss + auxiliary / len(routings), lm_loss, routings

    def compile(self, **options: Any) -> None:
        """Fuse both passes' kernels. The model must be one whose shapes are static."""
        self.losses = torch.compile(self.losses, fullgraph=True, **options)  # type: ignore[method-assign]

    def update(self, step: int, loss: Tensor) -> None:
        """Move the weights against the gradient of `loss`, at this step's learning rate."""
        loss.backward()
        processes.average_in_place([cast(Tensor, weight.grad) for weight in self.weights])
        self.gradient_norm = nn.utils.clip_grad_norm_(self.weights, self.recipe.grad_clip)
        self.optimizer.param_groups[0]["lr"] = self.learning_rate(step)
        self.optimizer.step()
        self.optimizer.zero_grad()  # now, as the next forward pass needs the memory

    def learning_rate(self, step: int) -> float | Tensor:
        return float(self.recipe.lr_at(step))

    def report(
        self, step: int, total: Tensor, lm_loss: Tensor, routings: list[Routing], flops: float
    ) -> Row:
        """The row of telemetry for the update that has just been made."""
        figures = self._figures(total, lm_loss, routings, torch.tensor(float(flops)))
        return next(self.rows(step, [figures]))

    def rows(self, first_step: int, launched: list[Figures]) -> Iterator[Row]:
        """The telemetry of consecutive steps. It raises `Diverged` at the first that went wrong."""
        for step, row in enumerate(read_rows(launched), start=first_step):
            if not math.isfinite(row["total_loss"] + row["gradient_norm"]):
                raise Diverged(f"At step {step} the loss or its gradient is not finite.")
            yield {"step": step, "lr": float(self.recipe.lr_at(step))} | row

    def _figures(
        self, total: Tensor, lm_loss: Tensor, routings: list[Routing], flops: Tensor
    ) -> Figures:
        figures = loss_figures(total, lm_loss, routings, flops)
        figures["gradient_norm"] = self.gradient_norm  # before clipping
        return figures | routing_figures(routings, self.model.config.top_k)

    @property
    def biases(self) -> Tensor:
        """(layers,): the biases that the budget controller moves."""
        return torch.stack([layer.null_bias for layer in self.model.moe_layers])

    @biases.setter
    def biases(self, values: Tensor) -> None:
        for layer, value in zip(self.model.moe_layers, values, strict=True):
            layer.null_bias.copy_(value)
