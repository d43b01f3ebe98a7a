"""Everything that defines a run, and the presets."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

from course_lib.data.corpus import BUILT_IN
from course_lib.errors import CourseError
from course_lib.models.moe import ModelConfig
from course_lib.training.recipe import Recipe


@dataclass(frozen=True)
class RunOptions:
    dataset: tuple[str, ...] = (BUILT_IN,)
    tokenizer: str = "gpt2"
    precision: str = "auto"
    eval_interval: int = 200
    log_interval: int = 50
    save_interval: int = 1000
    gen_tokens: int = 150
    eval_tokens: int = 32768

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, int) and value < 1:
                raise CourseError(f"{name} must be at least 1, not {value}.")


# A resumed run may report at another pace, on other hardware, with its text in another place.
FREE_ON_RESUME = frozenset(
    {"eval_interval", "log_interval", "save_interval", "gen_tokens", "precision", "dataset"}
)

FITTED = frozenset({"steps", "warmup_steps", "lr", "eval_interval"})
SHORT_RUN_LR = 6e-4

LOWEST_RHO = 0.001  # its router scores a thousand slots for each expert

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "small": {
        "tokenizer": "char",
        "width": 96,
        "n_heads": 4,
        "n_layers": 3,
        "context": 64,
        "expert_hidden": 96,
        "shared_hidden": 192,
        "steps": 1000,
        "batch": 16,
        "lr": 5e-3,
        "warmup_steps": 50,
        "eval_interval": 250,
        "log_interval": 250,
        "gen_tokens": 300,
    },
}


@dataclass(frozen=True)
class Settings:
    model: ModelConfig
    recipe: Recipe
    options: RunOptions

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> "Settings":
        """Builds the settings from one flat dictionary. What that lacks gets its default."""

        def fill(kind: Any) -> Any:
            return kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values})

        if isinstance(values.get("dataset"), str):  # formats 1 and 2 name one file
            values = values | {"dataset": (values["dataset"],)}
        return cls(fill(ModelConfig), fill(Recipe), fill(RunOptions))

    def values(self) -> dict[str, Any]:
        return asdict(self.model) | asdict(self.recipe) | asdict(self.options)


def fitted_to_text(settings: Settings, n_tokens: int) -> dict[str, Any]:
    """The settings in FITTED for a text of this length, if the usual run would overfit it.

    The default model's held-out loss is best after about 5,000 * sqrt(n) tokens of a text of n.
    """
    recipe = settings.recipe
    steps = math.ceil(5000 * math.sqrt(n_tokens) / (recipe.batch * settings.model.context))
    if steps >= recipe.steps:
        return {}
    return {
        "steps": steps,
        "warmup_steps": min(recipe.warmup_steps, steps // 2),
        "lr": max(recipe.lr, SHORT_RUN_LR),
        "eval_interval": min(settings.options.eval_interval, math.ceil(steps / 10)),
    }
