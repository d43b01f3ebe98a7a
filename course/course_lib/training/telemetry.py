"""What is recorded at each training step. Under `torchrun`, it covers all processes."""

from typing import Any

import torch
from torch import Tensor

from course_lib import processes
from course_lib.models.moe import Routing

Row = dict[str, Any]
Figures = dict[str, Tensor]  # a row that is still on the device, so that nothing waits for it


def read_rows(steps: list[Figures]) -> list[Row]:
    """Fetch several steps' figures from the device together."""
    columns = {name: torch.stack([step[name] for step in steps]).tolist() for name in steps[0]}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@torch.no_grad()
def loss_figures(total: Tensor, lm_loss: Tensor, routings: list[Routing], flops: Tensor) -> Figures:
    figures = {
        "total_loss": total,
        "lm_loss": lm_loss,
        "balance_loss": torch.stack([routing.balance_loss for routing in routings]).mean(),
        "z_loss": torch.stack([routing.z_loss for routing in routings]).mean(),
        "flops_per_token": flops,
    }
    means = processes.summed(torch.stack(list(figures.values()))) / processes.count()
    return dict(zip(figures, means, strict=True))


@torch.no_grad()
def routing_figures(routings: list[Routing], top_k: int) -> Figures:
    """Means over the layers, but for `per_layer`. Null is what real experts leave of k choices."""
    n = routings[0].n_experts
    experts = torch.stack([routing.experts for routing in routings]).clamp(max=n)
    gates = torch.stack([routing.gates for routing in routings]).flatten(1)
    zeros = gates.new_zeros(len(routings), n + 1)
    counts, gate_sums = (
        processes.summed(zeros.scatter_add(1, experts.flatten(1), values))[:, :n]
        for values in (torch.ones_like(gates), gates)
    )
    idle = processes.summed((experts == n).all(dim=2).float().mean()) / processes.count()
    null_shares = 1 - counts.sum(dim=1) / (experts.shape[1] * processes.count() * top_k)
    return {
        "expert_counts": counts.mean(dim=0),
        "null_ratio": null_shares.mean(),
        "gate_weights": (gate_sums / counts.clamp(min=1)).mean(dim=0),
        "zero_compute_ratio": idle,
        "per_layer_expert_counts": counts.long(),
        "per_layer_null_ratio": null_shares,
    }
