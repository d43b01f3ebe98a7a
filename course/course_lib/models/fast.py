"""The trainer's model: `moe.py` with faster or smaller forms of its modules.

They hold the same weights and give the same results, and the tests hold them to that. Nothing here
is needed in order to understand the model.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.models.moe import (
    Attention,
    Block,
    ModelConfig,
    MoELayer,
    MoEModel,
    Routing,
)

CPU_TILE = (512, 2048)  # tokens, vocabulary entries
GPU_TILE = (4096, 16384)
GELU_A, GELU_B = math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi)


def autocast(x: Tensor) -> Tensor:
    """`x` in the dtype that matrix products use right now: bf16 under autocast, else its own."""
    device = x.device.type
    return x.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else x


class _RMSNorm(torch.autograd.Function):
    """An RMS norm that saves memory: for the backward pass it keeps only its output."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        scale = x.norm(dim=-1, keepdim=True).square_().div_(x.shape[-1]).add_(eps).rsqrt_()
        output = (x * scale).mul_(weight)
        ctx.save_for_backward(output, weight, scale)
        return output

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        output, weight, scale = ctx.saved_tensors
        unit = output / weight.where(weight != 0, 1)  # weights start at 1, and never land on 0
        overlap = upstream * unit
        # A change along the vector itself is undone by the norm, so that part is taken out.
        along = (overlap @ weight)[..., None] / len(weight)
        d_x = unit.mul_(-along).addcmul_(upstream, weight).mul_(scale)
        return d_x, overlap.flatten(0, -2).sum(dim=0), None


class FastRMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        return _RMSNorm.apply(x, self.weight, self.eps)


class FastAttention(Attention):
    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.project(x)
        if q.is_cpu and q.dtype == torch.bfloat16:  # here the fused kernel takes five times as long
            mask = q.new_full((q.shape[2], q.shape[2]), -torch.inf).triu_(1)
            heads = torch.softmax((q * q.shape[3] ** -0.5) @ k.mT + mask, dim=3) @ v
        else:
            # As a view, v would keep the unrotated q and k in memory until the backward pass.
            heads = F.scaled_dot_product_attention(q, k, v.clone(), is_causal=True)
        return self.from_heads(heads.transpose(1, 2).flatten(2))


def _gelu(x: Tensor, kind: str) -> Tensor:
    if kind != "tanh":
        return F.gelu(x)
    # GPT-2's GELU is x * sigmoid(a x + b x^3), and a CPU's sigmoid is far faster than its tanh.
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return wide.square().mul_(GELU_B).add_(GELU_A).mul_(wide).sigmoid_().mul_(wide).to(x.dtype)


class _Experts(torch.autograd.Function):
    """The gated sum of experts, each on its own rows of `x`.

    Autograd would keep four tensors for each expert: its inputs, its hidden values before and after
    the GELU, and its outputs. This keeps the second, and gathers or computes the rest again.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gates: Tensor, rows: list[Tensor], gelu: str, *weights: Tensor
    ) -> Tensor:
        """`rows` has each expert's tokens, `gates` a column in their order, `weights` two each."""
        x, matrices = autocast(x), [autocast(weight) for weight in weights]
        total, hiddens = torch.zeros_like(x), []
        parts = rows, gates.to(x.dtype).split(list(map(len, rows))), matrices[::2], matrices[1::2]
        for tokens, gate, widen, narrow in zip(*parts, strict=True):
            hiddens.append(F.linear(x.index_select(0, tokens), widen))
            gated = _gelu(hiddens[-1], gelu).mul_(gate)
            _add_rows(total, tokens, F.linear(gated, narrow))
        ctx.kept = x, gelu, list(zip(*parts, hiddens, strict=True))
        return total

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (x, gelu, experts), ctx.kept = ctx.kept, None
        d_x, d_gates, d_weights = torch.zeros_like(x), [], []
        for tokens, gate, widen, narrow, hidden in experts:
            d_output, active = upstream.index_select(0, tokens), _gelu(hidden, gelu)
            d_gated = d_output @ narrow
            d_gates.append(torch.linalg.vecdot(d_gated, active)[:, None])
            d_hidden = torch.ops.aten.gelu_backward(d_gated.mul_(gate), hidden, approximate=gelu)
            d_weights += [d_hidden.T @ x.index_select(0, tokens), d_output.T @ active.mul_(gate)]
            _add_rows(d_x, tokens, d_hidden @ widen)
        return d_x, torch.cat(d_gates), None, None, *d_weights


def _add_rows(total: Tensor, rows: Tensor, values: Tensor) -> None:
    total.scatter_add_(0, rows[:, None].expand_as(values), values)  # faster than `index_add_`


class FastMoELayer(MoELayer):
    def forward(self, x: Tensor) -> tuple[Tensor, Routing]:
        """Runs the shared expert as a routed one that every token chose with a gate of 1."""
        routing, tokens = self.choose(x), x.flatten(0, -2)
        sizes = routing.counts[: len(self.experts)].tolist()
        order = routing.experts.flatten().argsort(stable=True)[: sum(sizes)]
        rows = [torch.arange(len(tokens), device=x.device)]
        rows += (order // routing.experts.shape[1]).split(sizes)
        gates = [routing.gates.new_ones(len(tokens)), *routing.gates.flatten()[order].split(sizes)]
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            # In bf16 a CPU compiles a kernel for each new shape, so add rows whose gate is 0.
            rows, gates = ([F.pad(p, (0, -len(p) % 128)) for p in parts] for parts in (rows, gates))
        # An idle expert runs too, on no rows: processes must agree on which weights have gradients.
        weights = (w for expert in (self.shared, *self.experts) for w in expert.parameters())
        total = _Experts.apply(tokens, torch.cat(gates)[:, None], rows, self.config.gelu, *weights)
        return total.view_as(x), routing


class _TiledCrossEntropy(torch.autograd.Function):
    """Summed cross-entropy through the head, without ever holding all the logits.

    At the default size the logits of one batch take 823 MB, and autograd would keep several such
    tensors. The loss is `logsumexp(logits) - logits[target]`. The second term needs one row of the
    head per token. The first is computed in tiles that fit the processor's cache, and each tile's
    gradient is taken while it is at hand.
    """

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, targets: Tensor, with_gradients: bool
    ) -> Tensor:
        rows, columns = CPU_TILE if features.is_cpu else GPU_TILE
        heads = [autocast(head) for head in weight.split(columns)]
        d_features = -weight[targets]
        total = (features * d_features).sum()
        d_weight = weight.new_empty(0)
        if with_gradients:
            d_weight = torch.zeros_like(weight).index_add_(0, targets, -features)
        # One store for every group of rows: fresh memory would cost more than the exponentials.
        stores = [head.new_empty(min(rows, len(features)), len(head)) for head in heads]

        for x, d_x in zip(autocast(features).split(rows), d_features.split(rows), strict=True):
            tiles, peaks, logs = [store[: len(x)] for store in stores], [], []
            for head, tile in zip(heads, tiles, strict=True):
                peak = torch.mm(x, head.T, out=tile).amax(dim=1, keepdim=True)
                mass = tile.sub_(peak).exp_().sum(dim=1, keepdim=True)
                peaks.append(peak.to(features.dtype))
                logs.append(peaks[-1] + mass.to(features.dtype).log())
            log_total = torch.stack(logs).logsumexp(dim=0)  # (rows, 1)
            total += log_total.sum()
            if not with_gradients:
                continue
            # The gradient of logsumexp is the softmax: a tile, times `share` along its rows.
            # Scaling the narrow factor of each product saves a pass over the tile.
            d_heads = d_weight.split(columns)
            for tile, peak, head, d_head in zip(tiles, peaks, heads, d_heads, strict=True):
                share = (peak - log_total).exp()
                d_x.addcmul_(share, tile @ head)
                d_head += tile.T @ (share * x).to(x.dtype)

        ctx.gradients = [d_features, d_weight]
        return total

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        # Handed over for good: while anyone else holds a gradient, autograd copies it.
        d_weight, d_features = ctx.gradients.pop(), ctx.gradients.pop()
        return d_features.mul_(upstream), d_weight.mul_(upstream), None, None


def head_loss(features: Tensor, head: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy of (tokens, width) features, scored by a (vocab, width) head."""
    total = _TiledCrossEntropy.apply(features, head, targets, torch.is_grad_enabled())
    return total / len(targets)


class FastBlock(Block):
    def __init__(self, config: ModelConfig, moe: MoELayer) -> None:
        nn.Module.__init__(self)  # the plain modules would use up random numbers, and go unused
        self.attention_norm = FastRMSNorm(config.width, eps=1e-6)
        self.attention = FastAttention(config)
        self.moe_norm = FastRMSNorm(config.width, eps=1e-6)
        self.moe = moe

    def forward(self, x: Tensor) -> tuple[Tensor, Routing]:
        """Adds to `x` in place, as the backward pass needs none of its earlier values."""
        x += self.attention(self.attention_norm(x))
        update, routing = self.moe(self.moe_norm(x))
        return x.add_(update), routing


class FastModel(MoEModel):
    """The model with the tuned modules.

    With `bf16`, the products behind its loss use that format.
    """

    def __init__(self, config: ModelConfig, bf16: bool = False) -> None:
        super().__init__(config, FastBlock, FastMoELayer)
        self.final_norm, self.bf16 = FastRMSNorm(config.width, eps=1e-6), bf16

    def loss(self, tokens: Tensor, targets: Tensor) -> tuple[Tensor, list[Routing]]:
        device = self.head.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.bf16):
            features, routings = self.features(tokens.to(device))
            loss = head_loss(features.flatten(0, 1), self.head, targets.to(device).flatten())
        return loss, routings
