"""Values as JSON, the only form in which they leave the process of the code being checked."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

MAX_ELEMENTS = 50_000
ELEMENTS = {"float": "a float", "int": "an integer", "bool": "a boolean", "complex": "a complex"}
PLAIN_TYPES: dict[Any, str] = {
    bool | np.bool_: "a bool",
    numbers.Integral: "an int",
    numbers.Real: "a float",
    str: "a string",
    dict: "a dict",
}


def describe(value: Any) -> str:
    """A value's type and shape, in words. Forms that no contract tells apart read the same."""
    if isinstance(value, torch.Tensor | np.ndarray):
        form = "tensor" if isinstance(value, torch.Tensor) else "NumPy array"
        kind = next((w for t, w in ELEMENTS.items() if t in str(value.dtype)), "a")
        return f"{kind} {form} of shape {tuple(value.shape)}"
    if isinstance(value, tuple | list):
        return _describe_items([describe(item) for item in value[:MAX_ELEMENTS]])
    if value is None:
        return "None"
    return next(
        (words for base, words in PLAIN_TYPES.items() if isinstance(value, base)),
        f"an object of type {type(value).__name__}",
    )


def _describe_items(items: list[str]) -> str:
    """Describes a list or a tuple, in words that fit both."""
    if not items:
        return "an empty sequence"
    if len(set(items)) > 1:
        if len(items) > 3:
            return f"{len(items)} values of different kinds"
        return f"{len(items)} values: {listed(items)}"
    if len(items) == 1:
        return f"a sequence that holds {items[0]}"
    if items[0][0].isdigit() or "sequence" in items[0]:
        return f"{len(items)} sequences"
    return f"{len(items)} values, each {items[0]}"


def to_plain(value: Any) -> Any:
    """Arrays become nested lists, and an object that has no plain form becomes its description."""
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        size = value.numel() if isinstance(value, torch.Tensor) else value.size
        if size > MAX_ELEMENTS:
            return f"<{size} values>"
        plain_already = str(value.dtype).removeprefix("torch.") in ("float32", "float64", "int64")
        return value.tolist() if plain_already else to_plain(value.tolist())
    if isinstance(value, tuple | list):
        return [item if type(item) in (int, float) else to_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): to_plain(item) for key, item in value.items()}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return f"<{describe(value)}>"


def as_numbers(value: Any) -> np.ndarray | None:
    """A plain value as a float array, or None if it is anything but a block of numbers."""
    try:
        array = np.array(value)
    except ValueError:
        return None
    return array.astype(float) if array.dtype.kind in "iuf" else None


def same(got: Any, expected: Any, tolerance: float) -> bool:
    """Whether two plain values agree within a tolerance. Shapes must too, but [x] passes for x."""
    if isinstance(expected, str | bool):
        return type(got) is type(expected) and got == expected
    a, b = as_numbers(got), as_numbers(expected)
    if a is not None and b is not None:
        fits = a.shape == b.shape or a.size == b.size == 1
        return fits and not differences(a, b, tolerance).any()
    if isinstance(got, dict) and isinstance(expected, dict) and got.keys() == expected.keys():
        return all(same(got[key], expected[key], tolerance) for key in expected)
    if isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected):
        return all(same(*pair, tolerance) for pair in zip(got, expected, strict=True))
    return got is None and expected is None


def differences(got: np.ndarray, expected: np.ndarray, tolerance: float) -> np.ndarray:
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.05)
    with np.errstate(all="ignore"):
        close = np.abs(got - expected) <= tolerance * scale
    return ~(close | (got == expected) | (np.isnan(got) & np.isnan(expected)))


def shortened(text: str, limit: int) -> str:
    """Cut at a space, so that no word or number is left in halves."""
    return text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + " …"


def brief(value: Any, limit: int = 400) -> str:
    """A value as a student would type it, with numbers of six digits."""

    def write(plain: Any) -> str:
        if isinstance(plain, list):
            return f"[{', '.join(map(write, plain))}]"
        return f"{plain:.6g}" if isinstance(plain, float) else str(plain)

    return shortened(write(to_plain(value)), limit)


def listed(words: Sequence[str]) -> str:
    """Joins words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
