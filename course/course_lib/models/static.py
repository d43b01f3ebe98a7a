"""The trainer's model on a CUDA device: no shape depends on the routing, and nothing is read back.

That lets `torch.compile` take a whole step as one graph, and a CUDA graph replay it. The weights
are those of `moe.py`, under the same names, so a checkpoint moves freely between the two.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.models.fast import autocast, head_loss
from course_lib.models.moe import Attention, Block, ModelConfig, MoELayer, MoEModel, Routing


class StaticAttention(Attention):
    def rotate(self, x: Tensor, start: int = 0) -> Tensor:
        """Applies RoPE in real numbers, because the compiler has no complex ones."""
        a, b = x.unflatten(-1, (-1, 2)).unbind(-1)
        cos, sin = self.turns[start : start + x.shape[-2]].unbind(-1)
        return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=-1).flatten(-2).type_as(x)


class StaticMoELayer(MoELayer):
    def stacked_weights(self) -> tuple[Tensor, Tensor]:
        """The experts' first and second matrices, each (N, hidden, width)."""
        widen = torch.stack([expert.widen.weight for expert in self.experts])
        narrow = torch.stack([expert.narrow.weight for expert in self.experts])
        return autocast(widen), autocast(narrow).mT


class MaskedMoELayer(StaticMoELayer):
    def dispatch(self, x: Tensor, routing: Routing) -> Tensor:
        """Every expert runs on every token, as one wide layer, and a gate of 0 masks the rest."""
        widen, narrow = self.stacked_weights()
        chosen = routing.experts[..., None] == torch.arange(len(widen), device=x.device)
        gates = (chosen * routing.gates[..., None]).sum(dim=1)  # (tokens, N)
        hidden = F.gelu(F.linear(x, widen.flatten(0, 1)), approximate=self.config.gelu)
        gated = hidden.unflatten(1, (len(widen), -1)) * gates[..., None].to(hidden.dtype)
        return gated.flatten(1) @ narrow.flatten(0, 1)


class GroupedMoELayer(StaticMoELayer):
    def dispatch(self, x: Tensor, routing: Routing) -> Tensor:
        """The choices are sorted by expert, and one grouped product runs the real ones."""
        widen, narrow = self.stacked_weights()
        experts, order = (
            routing.experts.flatten().short().sort(stable=True)
        )  # narrow keys sort fast
        ends = (experts[:, None] <= torch.arange(len(widen), device=x.device)).sum(0).int()
        # The null choices come last. Their rows are left unwritten, in both passes.
        is_real = (experts < len(widen))[:, None]
        rows = autocast(x)[order // routing.experts.shape[1]].where(is_real, 0)
        hidden = F.gelu(F.grouped_mm(rows, widen.mT, offs=ends), approximate=self.config.gelu)
        outputs = F.grouped_mm(hidden, narrow, offs=ends).where(is_real, 0)
        places = torch.empty_like(order).scatter_(
            0, order, torch.arange(len(order), device=x.device)
        )
        by_token = outputs[places].unflatten(0, routing.gates.shape)
        return (by_token * routing.gates[..., None].to(outputs.dtype)).sum(dim=1)


class StaticBlock(Block):
    def __init__(self, config: ModelConfig, moe: MoELayer) -> None:
        super().__init__(config, moe)
        with torch.random.fork_rng(devices=[]):  # so that a seed gives the plain model's weights
            self.attention = StaticAttention(config)


class StaticModel(MoEModel):
    """The model with static shapes. With `bf16`, the products behind its loss use that format."""

    def __init__(self, config: ModelConfig, bf16: bool = False, grouped: bool = False) -> None:
        super().__init__(config, StaticBlock, GroupedMoELayer if grouped else MaskedMoELayer)
        self.bf16 = bf16

    def loss(self, tokens: Tensor, targets: Tensor) -> tuple[Tensor, list[Routing]]:
        device = self.head.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.bf16):
            features, routings = self.features(tokens.to(device))
            features, targets = features.flatten(0, 1), targets.to(device).flatten()
            if not torch.compiler.is_compiling():  # unfused, whole logits would take gigabytes
                return head_loss(features, self.head, targets), routings
            # A GPU multiplies fastest when every size is a multiple of 64.
            vocab = len(self.head)
            logits = F.linear(features, F.pad(self.head, (0, 0, 0, -vocab % 64)))
            is_token = torch.arange(logits.shape[1], device=device) < vocab
            return F.cross_entropy(logits.float().where(is_token, -torch.inf), targets), routings
