"""A router from a notebook, with its results checked and its causality tested as it is used."""

import copy
from dataclasses import replace
from threading import Lock

import torch
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.models.moe import ModelConfig, Router, Routing

TEST_EVERY = 7  # training steps; every call without gradients is tested too
ROUNDING = 1e-4  # a smaller change in a gate may come from the order of a sum

# Runs train side by side, and a router may draw from torch's one global generator.
_one_call_at_a_time = Lock()


class WatchedRouter(nn.Module):
    """A test repeats a real call on two copies of the router: one gets the same logits, and one
    gets other logits from some token on. Neither may route the tokens before that differently.
    """

    def __init__(self, router: Router) -> None:
        super().__init__()
        if not callable(router):
            raise CourseError(f"A router is a function or another callable, not {router!r}.")
        self.router, self.calls = router, 0
        # Buffers, so that they are saved with a run that is kept.
        self.tests, self.leaks, self.unrepeatable = (nn.Buffer(torch.tensor(0)) for _ in range(3))

    def forward(self, logits: Tensor, bias: Tensor, config: ModelConfig) -> Routing:
        with _one_call_at_a_time:
            self.calls += 1
            if self.calls % TEST_EVERY != 1 and torch.is_grad_enabled():
                return _checked(self.router(logits, bias, config), logits, config)
            source = torch.Generator().manual_seed(self.calls)
            cut = int(torch.randint(1, logits.shape[1], (), generator=source))
            altered = logits.clone()
            altered[:, cut:] = 3 * torch.randn(altered[:, cut:].shape, generator=source)
            again = self._trial(logits.clone(), bias, config)[:, :cut]
            other = self._trial(altered, bias, config)[:, :cut]
            routing = _checked(self.router(logits, bias, config), logits, config)

        real = _gates_by_expert(routing).unflatten(0, logits.shape[:2])[:, :cut]
        self.tests.add_(1)
        self.unrepeatable.add_((again - real).abs().max() > ROUNDING)
        self.leaks.add_((other - real).abs().max() > ROUNDING)
        return routing

    def _trial(self, logits: Tensor, bias: Tensor, config: ModelConfig) -> Tensor:
        """(batch, time, N + 1) gates. The router and the random numbers are left as they were."""
        with torch.random.fork_rng(devices=[]):
            routing = copy.deepcopy(self.router)(logits, bias.clone(), config)
        return _gates_by_expert(_checked(routing, logits, config)).unflatten(0, logits.shape[:2])


@torch.no_grad()
def _gates_by_expert(routing: Routing) -> Tensor:
    """(tokens, N + 1): each real expert's gate, and then the copy gate."""
    n = routing.n_experts
    gates = torch.zeros(len(routing.gates), n + 1)
    gates.scatter_add_(1, routing.experts.clamp(max=n), routing.gates)
    gates[:, n] = 0 if routing.copy_gates is None else routing.copy_gates
    return gates


def _checked(routing: Routing, logits: Tensor, config: ModelConfig) -> Routing:
    """Refuses a routing that is not well formed, and gives it the model's own number types."""
    if problem := _problem(routing, logits.shape[:-1].numel(), config.n_experts):
        raise CourseError(f"Your router {problem}.")
    return replace(
        routing,
        experts=routing.experts.long(),
        gates=routing.gates.float(),
        copy_gates=None if routing.copy_gates is None else routing.copy_gates.float(),
    )


def _problem(routing: object, tokens: int, n_experts: int) -> str | None:
    if not isinstance(routing, Routing):
        return f"must return a Routing, not {type(routing).__name__}"
    for name in ("logits", "experts", "gates"):
        value = getattr(routing, name)
        if not (isinstance(value, Tensor) and value.dim() == 2 and len(value) == tokens):
            found = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
            return (
                f"must give {name} as a table with a row for each of {tokens} tokens, not {found}"
            )
    if routing.gates.shape != routing.experts.shape:
        return "must give one gate for each entry of experts"
    if routing.experts.is_floating_point() or (routing.experts < 0).any():
        return f"must give experts as whole numbers from 0 up, with {n_experts} for no expert"
    if not routing.gates.isfinite().all():
        return "gave gates that are NaN or infinite. Look at a token that has no expert"
    if routing.copy_gates is not None and routing.copy_gates.shape != (tokens,):
        return f"must give copy_gates of shape ({tokens},)"
    if routing.n_experts != n_experts:
        return f"must give n_experts as {n_experts}, the number of real experts"
    return None
