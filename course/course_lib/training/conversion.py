"""What lab 8 is given for turning a trained MLP into experts: groups of neurons, and a router."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.files import atomic_writer
from course_lib.models.pretrained import Pretrained
from course_lib.models.swappable import SwappableGPT2
from course_lib.training.fingerprint import fingerprint
from course_lib.training.side_by_side import KEPT_RUNS

KMEANS_ROUNDS = 8
ROUTER_WIDTH, ROUTER_STEPS, ROUTER_BATCH, ROUTER_LR = 64, 300, 256, 5e-3


def group_neurons(activations: Tensor, n_experts: int, seed: int) -> Tensor:
    """(tokens, neurons) -> (neurons,): each one's expert, by k-means with groups of equal size.

    Neurons belong together if they stray far from their means on the same tokens.
    """
    if activations.shape[1] % n_experts:
        raise ValueError(f"{n_experts} experts cannot share {activations.shape[1]} neurons equally")
    points = F.normalize((activations - activations.mean(dim=0)).square_().T)
    first = torch.randperm(len(points), generator=torch.Generator().manual_seed(seed))[:n_experts]
    centres = points[first]
    for _ in range(KMEANS_ROUNDS):
        group = _assign_evenly(points @ centres.T)
        centres = F.normalize(torch.zeros_like(centres).index_add_(0, group, points))
    return group


def _assign_evenly(similarity: Tensor) -> Tensor:
    """Each point takes the nearest group that still has room, and the surest points go first."""
    n_points, n_groups = similarity.shape
    preferences = similarity.argsort(dim=1, descending=True).tolist()
    room, groups = [n_points // n_groups] * n_groups, [0] * n_points
    for point in similarity.amax(dim=1).argsort(descending=True).tolist():
        groups[point] = next(group for group in preferences[point] if room[group])
        room[groups[point]] -= 1
    return torch.tensor(groups)


@torch.enable_grad()
def fit_router(x: Tensor, contributions: Tensor, seed: int) -> nn.Module:
    """A small network from (tokens, width) inputs to the logarithms of (tokens, N) contributions.

    Under the Poisson loss it learns the logarithm of the mean contribution, so a rare but large one
    counts in full. A squared error on the logarithms would all but ignore it.
    """
    largest = contributions.flatten().kthvalue(int(0.999 * contributions.numel())).values
    targets = contributions.clamp(max=largest)  # or a few outliers would decide every step
    targets = targets / targets.mean()
    mean, std = x.mean(dim=0), x.std(dim=0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        first, last = nn.Linear(len(mean), ROUTER_WIDTH), nn.Linear(ROUTER_WIDTH, targets.shape[1])
        batches = torch.randint(len(x), (ROUTER_STEPS, ROUTER_BATCH))
    last.bias.data = targets.mean(dim=0).log()
    router = nn.Sequential(first, nn.GELU("tanh"), last)
    optimizer = torch.optim.AdamW(router.parameters(), ROUTER_LR, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, ROUTER_STEPS)
    for rows in batches:
        optimizer.zero_grad()
        F.poisson_nll_loss(router((x[rows] - mean) / std), targets[rows]).backward()
        optimizer.step()
        schedule.step()
    # It learnt on standardised inputs. Folded into its first layer, that step takes no time.
    router.requires_grad_(False)
    first.weight.div_(std)
    first.bias.sub_(first.weight @ mean)
    return router


@dataclass(frozen=True)
class CalibratedLayer:
    group: Tensor  # (neurons,): each one's expert
    means: Tensor  # (N, width): each expert's mean output
    router: nn.Module
    scores: Tensor  # (tokens, N): the router's, on the calibration text


def calibrate(
    real: Pretrained,
    windows: Tensor,
    calibrate_layer: Callable[[nn.Module, Tensor], CalibratedLayer],
) -> list[CalibratedLayer]:
    """`calibrate_layer(mlp, inputs)` for each layer.

    The result is kept on disk, under a digest of the weights, the text and all the code that made
    it. So it is loaded after a restart, and made again after any change.
    """
    # The first optimizer patches parts of torch, which must not change the digest.
    torch.optim.AdamW([torch.zeros(1)])
    digest = fingerprint([real.release.sha256, windows, calibrate_layer, SwappableGPT2])
    path = KEPT_RUNS / f"calibration-{digest[:16]}.pt"
    classes: list[Any] = [CalibratedLayer, nn.Sequential, nn.Linear, nn.GELU]
    unreadable = OSError, RuntimeError, EOFError, pickle.UnpicklingError
    with suppress(*unreadable), torch.serialization.safe_globals(classes):
        return torch.load(path, weights_only=True)
    dense = SwappableGPT2(real)
    print(f"Calibrating on {windows.numel():,} tokens. This is kept for next time.")
    inputs = dense.mlp_inputs(windows)
    layers = [calibrate_layer(block.mlp, x) for block, x in zip(dense.blocks, inputs, strict=True)]
    with atomic_writer(path) as file:
        torch.save(layers, file)
    return layers
