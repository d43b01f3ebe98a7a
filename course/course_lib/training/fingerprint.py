"""A digest of all that decides a run: its data, its weights, and the code that it would call."""

import dis
import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

LIBRARIES = sys.stdlib_module_names | {"torch", "numpy", "matplotlib", "IPython", "ipykernel"}
NOTEBOOK = "__main__"  # the module in which a notebook's cells run
READS, WRITES = ("LOAD_GLOBAL", "LOAD_NAME"), ("STORE_GLOBAL",)


def fingerprint(root: object) -> str:
    """A digest that stays the same after a restart or an edit to a comment, and else changes."""
    digest = hashlib.sha256()
    for value in _walk(root):
        if isinstance(value, Tensor | np.ndarray):
            array = value.detach().double().numpy() if isinstance(value, Tensor) else value
            digest.update(repr(array.shape).encode() + array.tobytes())
        elif isinstance(value, str | bytes | int | float | None):
            digest.update(f"{value!r},".encode())
    return digest.hexdigest()


class NotebookCode:
    """The notebook's functions and variables that `root` uses, as they are now."""

    def __init__(self, root: object) -> None:
        self.used: dict[str, object] = {}
        for value in _walk(root):
            if isinstance(value, FunctionType) and value.__globals__.get("__name__") == NOTEBOOK:
                self.namespace = value.__globals__
                names = {value.__qualname__.partition(".")[0], *_globals(value.__code__, READS)}
                names -= set(_globals(value.__code__, WRITES))  # a counter, say, which it changes
                self.used |= {name: self.namespace[name] for name in names & self.namespace.keys()}

    def changed(self) -> list[str]:
        """The names that have since come to mean something else."""
        return sorted(
            name
            for name, then in self.used.items()
            if (now := self.namespace.get(name)) is not then
            and fingerprint(now) != fingerprint(then)
        )


def _walk(root: object) -> Iterator[object]:
    """`root`, and all that it holds or would call."""
    waiting = [root]
    seen: dict[int, tuple[int, object]] = {}  # holding each value keeps its id from being reused
    while waiting:
        value = waiting.pop()
        yield value
        if isinstance(value, Tensor | np.ndarray | str | bytes | int | float | None):
            continue
        if isinstance(value, tuple | CodeType) or id(value) not in seen:
            seen[id(value)] = len(seen), value
            contents = list(_contents(value))
            waiting += [*contents, len(contents)]
        else:
            yield seen[id(value)][0]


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
            names = [name for code in _with_inner(value.__code__) for name in code.co_names]
            used = [value.__globals__.get(name) for name in _globals(value.__code__, READS)]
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


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


@cache
def _globals(code: CodeType, operations: tuple[str, ...]) -> list[str]:
    steps = [step for each in _with_inner(code) for step in dis.get_instructions(each)]
    return sorted({step.argval for step in steps if step.opname in operations})


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES
