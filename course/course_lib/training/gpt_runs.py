"""Lab 1's training runs: on the student's loop when it is ready, and on a given one until then."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from course_lib.data.windows import random_windows
from course_lib.models.sampling import evaluating
from course_lib.models.tiny_gpt import TinyGPT

History = list[tuple[int, float, float]]


@dataclass(frozen=True)
class GptSettings:
    steps: int
    lr: float
    eval_every: int = 50
    clip: float | None = 1.0
    wd: float = 0.1
    seed: int = 1


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.mT, targets)


def train(
    model: TinyGPT, train_data: Tensor, val_data: Tensor, **options: Any
) -> Iterator[tuple[int, float, float]]:
    settings = GptSettings(**options)

    def batches(tokens: Tensor, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        source = torch.Generator().manual_seed(seed)
        return random_windows(tokens, rows=32, length=model.context, source=source)

    def estimate_loss(tokens: Tensor) -> float:
        with evaluating(model):
            return sum(_loss(model(x), y).item() for x, y in islice(batches(tokens, 0), 10)) / 10

    optimizer = torch.optim.AdamW(model.parameters(), settings.lr, weight_decay=settings.wd)
    yield 0, estimate_loss(train_data), estimate_loss(val_data)
    for step, (x, y) in enumerate(islice(batches(train_data, settings.seed), settings.steps), 1):
        optimizer.zero_grad()
        _loss(model(x), y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), settings.clip or torch.inf)
        optimizer.step()
        if step % settings.eval_every == 0 or step == settings.steps:
            yield step, estimate_loss(train_data), estimate_loss(val_data)


class _AnyBatch(TorchFunctionMode):
    """Gives batches one layout and type, since a right `get_batch` may return slices or int32."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args = [a.long() if isinstance(a, Tensor) and a.dtype == torch.int32 else a for a in args]
        if func is Tensor.view:
            args[0] = args[0].contiguous()
        return func(*args, **kwargs or {})


def run_gpt(
    model: TinyGPT,
    data: tuple[Tensor, Tensor],
    settings: GptSettings,
    on_batch: Callable[[float], None],
    train: Callable = train,
    **_called_by_train: Callable,
) -> History:
    def listen(module: nn.Module, inputs: tuple[Tensor], logits: Tensor) -> None:
        if logits.requires_grad:  # the loop is not ours, so the loss is read off the inputs
            on_batch(_loss(logits.detach()[:, :-1], inputs[0][:, 1:]).item())

    with model.register_forward_hook(listen), _AnyBatch():
        history = train(model, *data, **asdict(settings))
        return [(int(step), float(a), float(b)) for step, a, b in history]
