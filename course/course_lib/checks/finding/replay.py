"""Running a notebook's cells from top to bottom, as a kernel without course_lib would.

It changes how its process imports and sleeps, so it never runs in a kernel.
"""

import builtins
import importlib
import io
import linecache
import marshal
import math
import random
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from course_lib.checks.finding.cells import CodeCell, Failure
from course_lib.checks.finding.placeholders import (
    AVAILABLE,
    NOT_RUN,
    Placeholder,
    PlaceholderLog,
    origin_of,
)
from course_lib.checks.finding.shell import quiet_shell
from course_lib.checks.finding.statements import EXCUSE, OUTPUT, Statement
from course_lib.checks.probing.observations import says_out_of_memory

# What every lab's first cell sets.
PRELOADED = {"math": math, "torch": torch, "nn": torch.nn, "F": torch.nn.functional, "SEED": 0}
_IMPORT, _IMPORT_MODULE = builtins.__import__, importlib.import_module

Step = tuple[int, int]  # (cell, statement within it)
# Tells the process's supervisor which step starts (None: the answer itself), and its seconds.
Announce = Callable[[Step | None, float], None]


@dataclass(frozen=True)
class Plan:
    cells: Sequence[CodeCell]
    exercises: Collection[str]
    seconds: float  # for each statement
    set_aside: frozenset[Step] = frozenset()  # these ended an earlier process
    # After an error, go on with the cell as far as that cannot undo what a kernel would leave.
    lenient: bool = False


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


class Replay:
    def __init__(self, plan: Plan, announce: Announce) -> None:
        self.plan, self.announce = plan, announce
        self.namespace: dict[str, Any] = quiet_shell().empty_namespace()
        self.placeholder_log = PlaceholderLog(self.namespace)
        self.answers: dict[str, Any] = {}  # kept even if scratch code takes the name
        self.defined_at: dict[str, Step] = {}
        self.failures: dict[int, Failure] = {}  # by cell
        self.not_run: list[Step] = []
        self._stubs: set[str] = set()  # the names that hold a stub now
        self._guarded: set[tuple[str, int]] = set()

    def run(self, until: Step | None = None) -> None:
        """Runs the cells, up to and including the step `until`, or else to the end."""
        self._prepare()
        with redirect_stdout(_Discard()), redirect_stderr(_Discard()):
            for number, cell in enumerate(self.plan.cells):
                quiet_shell().execution_count = number + 2  # as IPython counts while a cell runs
                lines = cell.text.splitlines(keepends=True)
                linecache.cache[cell.filename] = len(cell.text), None, lines, cell.filename
                if cell.failure:
                    self.failures[number] = cell.failure
                for position, statement in enumerate(cell.statements):
                    if until and (number, position) > until:
                        return
                    self._guarded |= {(cell.filename, n) for n in statement.guarded_lines}
                    self._take((number, position), statement)

    def _take(self, step: Step, statement: Statement) -> None:
        if step[0] in self.failures and not (self.plan.lenient and self._only_adds(statement)):
            self.not_run.append(step)
            return
        if statement.is_stub and statement.stores & self.answers.keys():
            return  # an answer in a new cell above the TODO counts
        if step in self.plan.set_aside:
            self.not_run.append(step)
            self._fill(statement.stores - self.namespace.keys(), NOT_RUN)
            return
        self.announce(step, self.plan.seconds)
        uses = self.placeholder_log.count
        try:
            eval(marshal.loads(statement.code), self.namespace)
        except BaseException as error:
            self.failures.setdefault(step[0], Failure.of_running(error, self.namespace))
            self.not_run.append(step)
        if self.placeholder_log.count > uses:  # a loop over a placeholder, say, has set nothing
            unset = statement.stores - self.namespace.keys() - vars(builtins).keys()
            self._fill(unset, self.placeholder_log.last_origin)
        self._note_answers(step, statement)

    def _only_adds(self, statement: Statement) -> bool:
        taken = (self.namespace.keys() - self._stubs) | vars(builtins).keys()
        return statement.kind != "other" and not statement.stores & taken

    def _note_answers(self, step: Step, statement: Statement) -> None:
        if statement.is_stub:
            self._stubs |= statement.stores
        elif self.not_run[-1:] != [step]:
            self._stubs -= statement.stores
        for name in self.plan.exercises:
            value = self.namespace.get(name)
            if name in self._stubs or not callable(value) or value is self.answers.get(name):
                continue
            is_def = name in statement.functions
            if isinstance(value, Placeholder) and name in self.answers and not is_def:
                continue  # as in `perplexity = scores["perplexity"]`
            self.answers[name] = value
            if is_def or name not in self.defined_at:
                self.defined_at[name] = step

    @contextmanager
    def _excuse(self, targets: str, reads: str) -> Iterator[None]:
        """Hide an error that a kernel, with all that the student has, would not have met."""
        uses = self.placeholder_log.count
        try:
            yield
        except Exception as error:
            values = map(self.namespace.get, reads.split())
            origins = [origin_of(value) for value in values if isinstance(value, Placeholder)]
            if self.placeholder_log.count > uses:
                origins.append(self.placeholder_log.last_origin)
            if self.plan.lenient and _may_be_the_machines(error):
                origins.append(NOT_RUN)
            if not origins:
                raise
            self.placeholder_log.note(origins[0])
            self._fill(targets.split(), origins[0])
        if isinstance(self.namespace.get("SEED"), Placeholder):
            self.namespace["SEED"] = PRELOADED["SEED"]

    def _fill(self, names: Collection[str], origin: str) -> None:
        self.namespace.update(dict.fromkeys(names, Placeholder(origin, self.placeholder_log)))

    def _prepare(self) -> None:
        self.namespace.update(PRELOADED | {EXCUSE: self._excuse, OUTPUT: quiet_shell().keep_output})
        for seed in (torch.default_generator.manual_seed, np.random.seed, random.seed):
            seed(0)
        sys.breakpointhook = lambda *_, **__: None
        time.sleep = lambda _: None
        builtins.__import__ = self._importer(_IMPORT)
        importlib.import_module = self._importer(_IMPORT_MODULE)

    def _importer(self, real: Callable) -> Callable:
        """An import function that offers the same packages on every machine."""

        def importer(name: str, *arguments: Any, **keywords: Any) -> Any:
            caller, package = sys._getframe(1), name.partition(".")[0]
            if caller.f_globals is not self.namespace or package in AVAILABLE:
                return real(name, *arguments, **keywords)
            if (caller.f_code.co_filename, caller.f_lineno) in self._guarded:
                self.placeholder_log.note(package)
                raise ModuleNotFoundError(f"No module named {package!r}", name=package)
            return Placeholder(package, self.placeholder_log)

        return importer


def _may_be_the_machines(error: Exception) -> bool:
    lacks_a_file = isinstance(error, OSError | EOFError | ImportError)
    lacks_a_device = "CUDA" in str(error) or "MPS" in str(error)
    return lacks_a_file or lacks_a_device or says_out_of_memory(f"{type(error).__name__}: {error}")
