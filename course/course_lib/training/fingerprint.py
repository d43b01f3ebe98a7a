"""A digest of all that decides a run: its data, its weights, and the code that it would call."""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from course_lib.models.routers import ROUTERS

LIBRARIES = sys.stdlib_module_names | {"torch", "numpy", "matplotlib", "IPython", "ipykernel"}


def fingerprint(root: object) -> str:
    """The same after a restart, or an edit to a comment; another after any other change."""
    digest, waiting = hashlib.sha256(), [root]
    seen: dict[int, object] = {id(ROUTERS): ROUTERS}  # a layer holds the one router that it uses
    while waiting:
        value = waiting.pop()
        if isinstance(value, Tensor | np.ndarray):
            array = value.detach().double().numpy() if isinstance(value, Tensor) else value
            digest.update(repr(array.shape).encode() + array.tobytes())
        elif isinstance(value, str | bytes | int | float | None):
            digest.update(f"{value!r},".encode())
        elif isinstance(value, tuple | CodeType) or id(value) not in seen:
            seen[id(value)] = value
            contents = list(_contents(value))
            waiting += [*contents, len(contents)]
    return digest.hexdigest()


def _contents(value: Any) -> Iterator[object]:
    if isinstance(value, dict | list | tuple):
        yield from value.items() if isinstance(value, dict) else value
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif isinstance(value, FunctionType):
        yield from (value.__qualname__, *(cell.cell_contents for cell in value.__closure__ or ()))
        if not _in_library(value.__globals__.get("__name__", "")):
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__, vars(value))
            names = _names(value.__code__)
            used = [value.__globals__.get(name) for name in names]
            modules = [vars(module) for module in used if isinstance(module, ModuleType)]
            yield from used + [module.get(name) for module in modules for name in names]
    elif isinstance(value, type) and not _in_library(value.__module__):
        yield from value.__bases__
        # From Python 3.14, a class's annotations are a function that holds its changing caches.
        members = ((n, v) for n, v in vars(value).items() if not n.startswith("__annotate"))
        yield from ((n, v) for n, v in members if callable(v) or n[:2] != "__")
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, nn.Module) or not _in_library(type(value).__module__):
        yield from (type(value), getattr(value, "__dict__", None))
    else:  # a library's object, which may wrap a function of ours
        yield value.__name__ if isinstance(value, ModuleType) else re.sub(r"0x\w+", "", repr(value))
        yield from (getattr(value, name, None) for name in ("__wrapped__", "__func__", "fget"))


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES
