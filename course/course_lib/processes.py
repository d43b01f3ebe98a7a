"""The little that code must know about `torchrun`. With one process, all of it does nothing."""

import torch
import torch.distributed as dist
from torch import Tensor


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def meet() -> None:
    """Wait until every process has come this far."""
    summed(torch.zeros(()))


def summed(tensor: Tensor) -> Tensor:
    """The sum over all processes, without gradients. Every process must make the same call."""
    total = tensor.detach().clone()
    if dist.is_initialized():
        dist.all_reduce(total)
    return total


def average_in_place(tensors: list[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if dist.is_initialized():
        joined = torch.cat([tensor.flatten() for tensor in tensors]).div_(count())
        dist.all_reduce(joined)
        for tensor, mean in zip(tensors, joined.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))
