"""Timing several pieces of work against each other."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch


def seconds_of(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_seconds(works: Iterable[Callable[[], Any]], repeats: int, warm_up: int) -> list[float]:
    """Times each function. They take turns, so that a busy spell slows them all alike."""
    works = list(works)
    rounds = [[seconds_of(work) for work in works] for _ in range(warm_up + repeats)]
    return list(map(statistics.median, zip(*rounds[warm_up:], strict=True)))
