"""The null-expert language model, whole: a transformer whose feed-forward parts are mixtures of
experts (MoE), in which a token may choose an expert that does nothing.

It follows Kilian et al. (2026), arXiv 2601.15370. In the shapes, N is the number of real experts,
and `tokens` is batch * time. Lab 2 explains attention and the block, lab 3 the MoE layer, lab 4 the
null logit and rho, lab 5 the bias and its controller, and lab 6 copy experts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.models.lazy import cached_property


@dataclass(frozen=True)
class ModelConfig:
    vocab_size: int = 50257
    width: int = 384
    n_heads: int = 6
    n_layers: int = 6
    context: int = 128
    n_experts: int = 8
    expert_hidden: int = 384
    shared_hidden: int = 768
    top_k: int = 4
    rho: float = 0.5  # the share of choices meant for real experts
    router: str = "null"  # a name in ROUTERS
    renormalise: bool = True  # whether a token's gates are scaled to sum to 1
    gelu: str = "tanh"  # its approximation: GPT-2's, or "none"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str | bool) and not value > 0:
                raise CourseError(f"{name} must be above 0, not {value}.")
        if self.rho > 1:
            raise CourseError(f"rho is a share, so it cannot be {self.rho}; 1 means no nulls.")
        if self.top_k > self.n_experts:
            raise CourseError(f"top_k ({self.top_k}) exceeds the {self.n_experts} experts.")
        if self.width % (2 * self.n_heads):
            raise CourseError(
                f"width ({self.width}) must split into {self.n_heads} heads of even size, "
                "because RoPE rotates pairs of channels."
            )
        if self.router not in ROUTERS:
            raise CourseError(f"There is no router {self.router!r}, only {', '.join(ROUTERS)}.")

    @property
    def target_null_share(self) -> float:
        return 1 - self.rho


class Attention(nn.Module):
    """Causal self-attention with several heads, and rotary position embedding (RoPE)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.n_heads, d = config.n_heads, config.width // config.n_heads
        self.to_qkv = nn.Linear(config.width, 3 * config.width, bias=False)
        self.from_heads = nn.Linear(config.width, config.width, bias=False)
        angles = torch.arange(config.context)[:, None] * 10_000.0 ** -(torch.arange(0, d, 2) / d)
        self.turns = nn.Buffer(torch.stack([angles.cos(), angles.sin()], dim=2), persistent=False)

    def rotate(self, x: Tensor, start: int = 0) -> Tensor:
        """(..., time, d). Read as a complex number, a pair of channels is turned by multiplying."""
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        turns = torch.view_as_complex(self.turns[start : start + x.shape[-2]])
        return torch.view_as_real(pairs * turns).flatten(-2).type_as(x)

    def project(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, time, width) -> queries, keys and values, each (batch, heads, time, d)."""
        qkv = self.to_qkv(x).unflatten(-1, (3, self.n_heads, -1))
        q, k, v = (part.transpose(1, 2) for part in qkv.unbind(2))
        return self.rotate(q), self.rotate(k), v

    def forward(self, x: Tensor) -> Tensor:
        """(batch, time, width) -> the same shape."""
        heads = F.scaled_dot_product_attention(*self.project(x), is_causal=True)
        return self.from_heads(heads.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    """One expert."""

    def __init__(self, width: int, hidden: int, gelu: str = "tanh") -> None:
        super().__init__()
        self.gelu = gelu
        self.widen = nn.Linear(width, hidden, bias=False)
        self.narrow = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.narrow(F.gelu(self.widen(x), approximate=self.gelu))


@dataclass
class Routing:
    """What one layer's router decided, and the two auxiliary losses that follow from that.

    Each loss is worked out when it is first read, unless a layer has assigned its own.
    """

    logits: Tensor  # (tokens, slots): what the auxiliary losses cover
    experts: Tensor  # (tokens, choices); an index of N or more runs no expert
    gates: Tensor  # (tokens, choices)
    n_experts: int  # N
    copy_gates: Tensor | None = None  # (tokens,): how much of its own input a token gets back

    @property
    def experts_per_token(self) -> Tensor:
        return (self.experts < self.n_experts).sum(dim=1)

    @cached_property
    def counts(self) -> Tensor:
        """(slots,): how often each slot was chosen."""
        # Unlike `bincount`, a comparison does not make the host wait for a GPU.
        slots = torch.arange(self.logits.shape[1], device=self.experts.device)
        return (self.experts.reshape(-1, 1) == slots).sum(dim=0)

    @cached_property
    def balance_loss(self) -> Tensor:
        """A loss that rises when the router gives probability to slots that are already busy."""
        probabilities, counts = self.logits.softmax(dim=1).mean(dim=0), self.counts
        return len(counts) * (probabilities * counts).sum() / counts.sum().clamp(min=1)

    @cached_property
    def z_loss(self) -> Tensor:
        """A loss that rises as the logits drift away from 0."""
        return (torch.logsumexp(self.logits, dim=1) ** 2).mean()


# A router takes a layer's (batch, time, N + 1) logits, of which the last is the null logit, and
# the layer's bias, which only the budget controller moves.
Router = Callable[[Tensor, Tensor, ModelConfig], Routing]


def _gates(top_logits: Tensor, experts: Tensor, logits: Tensor, config: ModelConfig) -> Tensor:
    """(tokens, choices): the weight of each choice, which is 0 for a null one."""
    is_real = experts < config.n_experts
    if not config.renormalise:  # Switch Transformer's: the choice's probability among all slots
        return (top_logits - logits.logsumexp(dim=1, keepdim=True)).where(is_real, -torch.inf).exp()
    gates = top_logits.softmax(dim=1) * is_real
    total = gates.sum(dim=1, keepdim=True)  # 0 for a token that chose only nulls
    return gates / total.where(total > 0, 1)


def null_router(logits: Tensor, bias: Tensor, config: ModelConfig) -> Routing:
    """The paper's: the top k of N real slots and as many copies of the null logit as rho asks."""
    n, n_slots = config.n_experts, round(config.n_experts / config.rho)
    real, null = logits.flatten(0, -2).split([n, 1], dim=1)
    slots = torch.hstack([real, null.expand(-1, n_slots - n)])
    is_null = torch.arange(n_slots, device=slots.device) >= n
    top_logits, experts = (slots + bias * is_null).topk(config.top_k)
    return Routing(slots, experts, _gates(top_logits, experts, slots, config), n)


def threshold_router(logits: Tensor, bias: Tensor, config: ModelConfig) -> Routing:
    """This course's: of its top k experts, a token keeps those whose logit is above the bias.

    The null logit is left out, so no loss can train it to undo what the controller does.
    """
    n, real = config.n_experts, logits.flatten(0, -2)[:, :-1]
    top_logits, experts = real.topk(config.top_k)
    if config.rho < 1:
        experts = experts.where(top_logits > bias, n)
    return Routing(real, experts, _gates(top_logits, experts, real, config), n)


ROUTERS: dict[str, Router] = {"null": null_router, "threshold": threshold_router}


class MoELayer(nn.Module):
    """A shared expert for every token, and the routed experts that the router picks for it."""

    def __init__(self, config: ModelConfig, router: Router | None = None) -> None:
        super().__init__()
        self.config = config
        self.router = nn.Linear(config.width, config.n_experts + 1, bias=False)  # makes the logits
        self.route = router or ROUTERS[config.router]  # chooses by them
        self.shared = FeedForward(config.width, config.shared_hidden, config.gelu)
        sizes = config.width, config.expert_hidden, config.gelu
        experts = (FeedForward(*sizes) for _ in range(config.n_experts))
        self.experts = cast(list[FeedForward], nn.ModuleList(experts))
        self.null_bias = nn.Buffer(torch.zeros(()))

    def forward(self, x: Tensor) -> tuple[Tensor, Routing]:
        """(batch, time, width) -> the same shape, and how its tokens were routed."""
        routing, tokens = self.choose(x), x.flatten(0, -2)
        routed = self.dispatch(tokens, routing)
        if routing.copy_gates is not None:
            routed = routed + routing.copy_gates[:, None] * tokens
        return (self.shared(tokens) + routed).view_as(x), routing

    def choose(self, x: Tensor) -> Routing:
        # Rounding would turn near ties into different experts, so routing stays in fp32.
        with torch.autocast(x.device.type, enabled=False):
            return self.route(self.router(x), self.null_bias, self.config)

    def dispatch(self, x: Tensor, routing: Routing) -> Tensor:
        """(tokens, width) -> the same shape: the gated sum of each token's routed experts."""
        # One sort gives each expert a batch of its own, and leaves the null choices at the end.
        n, chosen = len(self.experts), routing.experts.flatten()
        sizes = chosen.bincount(minlength=n)[:n].tolist()
        order = chosen.argsort(stable=True)[: sum(sizes)]
        rows = order // routing.experts.shape[1]  # the token that made each of those choices
        gates = routing.gates.flatten()[order, None]
        batches = x.index_select(0, rows).split(sizes)
        outputs = [expert(batch) for expert, batch in zip(self.experts, batches, strict=True)]
        return torch.zeros_like(x).index_add_(0, rows, torch.cat(outputs) * gates)


class Block(nn.Module):
    """Two additions to each token's vector: from earlier tokens, and then from the experts."""

    def __init__(self, config: ModelConfig, moe: MoELayer) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(config.width, eps=1e-6)
        self.attention = Attention(config)
        self.moe_norm = nn.RMSNorm(config.width, eps=1e-6)
        self.moe = moe

    def forward(self, x: Tensor) -> tuple[Tensor, Routing]:
        x = x + self.attention(self.attention_norm(x))
        update, routing = self.moe(self.moe_norm(x))
        return x + update, routing


class MoEModel(nn.Module):
    """To try a block, a layer or a router of your own, pass it in."""

    def __init__(
        self,
        config: ModelConfig,
        block: Callable[[ModelConfig, MoELayer], nn.Module] = Block,
        layer: Callable[[ModelConfig, Router | None], MoELayer] = MoELayer,
        router: Router | None = None,
    ) -> None:
        super().__init__()
        self.config, self.context = config, config.context
        self.embedding: nn.Module = nn.Embedding(config.vocab_size, config.width)
        blocks = (block(config, layer(config, router)) for _ in range(config.n_layers))
        self.blocks = cast(list[Block], nn.ModuleList(blocks))
        self.final_norm = nn.RMSNorm(config.width, eps=1e-6)
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=0.02)

    @property
    def head(self) -> Tensor:
        """(vocab, width). It is tied: the embedding's own weights score the vocabulary."""
        return self.get_parameter("embedding.weight")

    @property
    def moe_layers(self) -> list[MoELayer]:
        parts = (part for block in self.blocks for part in block.children())
        return [part for part in parts if isinstance(part, MoELayer)]

    def features(self, tokens: Tensor) -> tuple[Tensor, list[Routing]]:
        """(batch, time) ids -> (batch, time, width) for the head, and each layer's routing."""
        x, routings = self.embedding(tokens), []
        for block in self.blocks:
            x, routing = block(x)
            routings.append(routing)
        return self.final_norm(x), routings

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, time) token ids -> (batch, time, vocab) logits for the token that follows."""
        return F.linear(self.features(tokens)[0], self.head)

    def loss(self, tokens: Tensor, targets: Tensor) -> tuple[Tensor, list[Routing]]:
        """The mean cross-entropy against (batch, time) targets, and each layer's routing."""
        features, routings = self.features(tokens)
        rows = max(2**22 // len(self.head), 1)  # at a time, so that the logits fit a CPU's cache
        pieces = zip(features.flatten(0, 1).split(rows), targets.flatten().split(rows), strict=True)
        total = sum(F.cross_entropy(F.linear(x, self.head), y, reduction="sum") for x, y in pieces)
        return torch.as_tensor(total) / targets.numel(), routings

    def flops_outside_moe(self) -> int:
        """The forward FLOPs for one token outside the MoE layers: two for each weight."""
        return 2 * (self.config.n_layers * 4 * self.config.width**2 + self.head.numel())

    def flops_per_token(self, routings: list[Routing]) -> Tensor:
        """The forward FLOPs for one token: two for each weight that the token really meets."""
        config = self.config
        used = torch.stack([routing.experts_per_token for routing in routings]).float().mean(dim=1)
        hidden = config.shared_hidden + used * config.expert_hidden  # (layers,)
        per_layer = 2 * config.width * (config.n_experts + 1 + 2 * hidden)
        return self.flops_outside_moe() + per_layer.sum()


def seeded_model(config: ModelConfig, seed: int, **modules: Any) -> MoEModel:
    """`MoEModel(config, **modules)`, with starting weights that the seed alone decides."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return MoEModel(config, **modules)
