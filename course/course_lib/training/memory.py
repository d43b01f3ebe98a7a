"""Measuring memory, and keeping freed memory for the next step."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Stop glibc from handing each freed tensor back, only to fault it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def tensor_bytes(held: object) -> int:
    """The bytes of all the tensors in a nest of dictionaries, lists, tuples and plain objects."""
    if isinstance(held, torch.Tensor):
        return held.nbytes
    if isinstance(held, dict):
        return sum(map(tensor_bytes, held.values()))
    if isinstance(held, list | tuple):
        return sum(map(tensor_bytes, held))
    return tensor_bytes(vars(held)) if hasattr(held, "__dict__") else 0
