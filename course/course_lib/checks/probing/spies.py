"""Tiny models that note how they are used."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from course_lib.checks.probing.exercise import Clause


@dataclass
class ModelCall:
    tokens: Tensor
    training: bool
    gradients: bool


class Log(list):
    """A list that a copy of the model shares, so that what the copy does is noted too."""

    def __deepcopy__(self, memo: dict) -> "Log":
        return self


class Spy(nn.Module):
    def __init__(self, context: int) -> None:
        super().__init__()
        self.context = context
        self.dropout = nn.Dropout(0.0)  # a submodule's mode shows that eval() was really called
        self.sightings: list[ModelCall] = Log()

    def note(self, tokens: Tensor) -> None:
        training = self.training or self.dropout.training
        self.sightings.append(ModelCall(tokens, training, torch.is_grad_enabled()))

    def conduct(self) -> dict[str, str]:
        """How an evaluation treated this model, which came to it in training mode."""
        any_training = any(sighting.training for sighting in self.sightings)
        any_gradients = any(sighting.gradients for sighting in self.sightings)
        return {
            MODE_DURING: "training" if any_training else "eval",
            MODE_AFTER: "training" if self.dropout.training else "eval",
            GRADIENTS_DURING: "on" if any_gradients else "off",
            GRADIENTS_AFTER: "on" if torch.is_grad_enabled() else "off",
        }


MODE_DURING, MODE_AFTER = "the model's mode while it ran", "the model's mode afterwards"
GRADIENTS_DURING, GRADIENTS_AFTER = "gradients while the model ran", "gradients afterwards"
EVALUATION_CLAUSES = (
    Clause("The model runs in eval mode.", 1, (MODE_DURING,)),
    Clause(
        "Gradients are off while it runs, and only then.", 1, (GRADIENTS_DURING, GRADIENTS_AFTER)
    ),
    Clause("A model that came in training mode leaves in it.", 1, (MODE_AFTER,)),
)
EVALUATION_SYMPTOMS = {
    MODE_DURING: "The model is in training mode while it is evaluated.",
    MODE_AFTER: "The model came in training mode, and is left in eval mode.",
    GRADIENTS_DURING: "Gradients are switched on while the model runs.",
    GRADIENTS_AFTER: "Gradients are still off when the function has returned.",
}

TABLE = "a test model whose logits after token t are row t of this table"


class TableModel(Spy):
    """The logits that follow token t are row t of a table."""

    def __init__(self, table: Tensor, context: int) -> None:
        super().__init__(context)
        self.table = nn.Parameter(table)

    def forward(self, tokens: Tensor) -> Tensor:
        self.note(tokens)
        return self.table[tokens]


def logits_giving(chances: Tensor, targets: Tensor, vocab: int) -> Tensor:
    """(..., vocab) logits that give each target its chance, and share the rest out evenly."""
    chances, is_target = chances[..., None], nn.functional.one_hot(targets, vocab).bool()
    return torch.where(is_target, chances, (1 - chances) / (vocab - 1)).clamp(min=1e-12).log()
