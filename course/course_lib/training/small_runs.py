"""The labs' short runs of the null-expert model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor

from course_lib.data.characters import CharTokenizer
from course_lib.data.windows import random_windows, split
from course_lib.errors import CourseError
from course_lib.models.moe import ModelConfig, MoEModel
from course_lib.training.evaluation import held_out_loss
from course_lib.training.fingerprint import NotebookCode
from course_lib.training.learner import Learner
from course_lib.training.recipe import Recipe
from course_lib.training.telemetry import Row


def tokenize_and_split(text: str) -> tuple[CharTokenizer, Tensor, Tensor]:
    """A character tokenizer for `text`, its first 90% as tokens, and its last 10%."""
    tokenizer = CharTokenizer(text)
    return tokenizer, *split(torch.tensor(tokenizer.encode(text)))


def small_config(vocab_size: int, **changes: Any) -> ModelConfig:
    sizes: dict = {"width": 64, "n_heads": 4, "n_layers": 2, "context": 64, "gelu": "none"}
    sizes |= {"expert_hidden": 64, "shared_hidden": 64, "top_k": 2, "rho": 1.0}
    return ModelConfig(vocab_size, **sizes | changes)


def small_recipe(**changes: Any) -> Recipe:
    settings: dict = {"steps": 300, "batch": 16, "lr": 5e-3, "warmup_steps": 20}
    return Recipe(**settings | changes)


class Task(Protocol):
    """What a run learns from, and what is measured every `eval_every` steps and at the last."""

    eval_every: int
    loss_key: ClassVar[str]  # the figure of the last row by which runs are compared

    def batches(self, model: MoEModel, recipe: Recipe) -> Iterator[tuple[Tensor, Tensor]]: ...

    def evaluate(self, model: MoEModel, is_last: bool) -> Row: ...

    def figures(self, run: "SmallRun") -> dict[str, float]:
        """A finished run's row in a table, by the columns' headings."""


@dataclass
class TextTask:
    tokens: Tensor
    held_out: Tensor | None = None
    eval_every: int = 100
    loss_key: ClassVar[str] = "val_loss"

    def batches(self, model: MoEModel, recipe: Recipe) -> Iterator[tuple[Tensor, Tensor]]:
        source = torch.Generator().manual_seed(recipe.seed)
        return random_windows(self.tokens, rows=recipe.batch, length=model.context, source=source)

    def evaluate(self, model: MoEModel, is_last: bool) -> Row:
        if self.held_out is None:
            return {}
        return {"val_loss": held_out_loss(model, self.held_out, rows=16)}

    def figures(self, run: "SmallRun") -> dict[str, float]:
        config, null_share = run.model.config, run.recent("null_ratio").item()
        return {
            "target null share": config.target_null_share,
            "realised (last 100 steps)": null_share,
            "experts per token": config.top_k * (1 - null_share),
            "GFLOPs spent": run.flops_spent()[-1].item() / 1e9,
            "held-out loss": run.loss,
        }


@dataclass
class SmallRun:
    """One model, trained on one task: text, or lab 6's pages."""

    model: MoEModel
    recipe: Recipe
    task: Task
    learner: type[Learner] = Learner
    telemetry: list[Row] = field(default_factory=list)
    notebook_code: NotebookCode | None = None  # what it was trained on, once it has been

    def steps(self) -> Iterator[Row]:
        """Train the model in place, one step for each row that is asked for."""
        learner = self.learner(self.model, self.recipe)
        batches = self.task.batches(self.model, self.recipe)
        for step in range(1, self.recipe.steps + 1):
            row, is_last = learner.step(step, *next(batches)), step == self.recipe.steps
            if step % self.task.eval_every == 0 or is_last:
                row |= self.task.evaluate(self.model, is_last)
            self.telemetry.append(row)
            yield row

    def require_current(self) -> None:
        """Refuse to stand for a result if training was cut short, or its code has been edited."""
        if len(self.telemetry) < self.recipe.steps:
            raise CourseError("This experiment did not finish. Run the cell that trains it again.")
        if self.notebook_code and (changed := self.notebook_code.changed()):
            raise CourseError(
                f"This experiment was trained before you changed {', '.join(changed)}. "
                "Run the cell that trains it again."
            )

    @property
    def loss(self) -> float:
        """The loss on held-out data at the end of the run."""
        return self.telemetry[-1][self.task.loss_key]

    def flops_spent(self) -> Tensor:
        """(steps,): the FLOPs of all forward passes up to and including each step's."""
        per_token = torch.tensor([row["flops_per_token"] for row in self.telemetry]).double()
        return per_token.cumsum(0) * self.recipe.batch * self.model.context

    def recent(self, key: str, steps: int = 100) -> Tensor:
        """The mean of a telemetry figure over the last steps."""
        return torch.tensor([row[key] for row in self.telemetry[-steps:]]).float().mean(dim=0)
