"""Placeholders for what the grader does not have: course_lib, other packages, and files.

A placeholder absorbs whatever is done to it, so the cells around an answer run on. It also notes
each use, so that an answer which needs one can be told where.
"""

import dis
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, NoReturn

LIBRARY = "course_lib"
PACKAGES = ("torch", "numpy", "tqdm", "IPython", "typing_extensions")
AVAILABLE = frozenset({*sys.stdlib_module_names, *PACKAGES})
# These only show things, so an answer loses nothing when they do nothing.
SHOWING_ONLY = frozenset({"matplotlib", "mpl_toolkits", "ipywidgets"})
NOT_RUN = "a line that could not run"
MAX_USES = 3


@dataclass(frozen=True)
class PlaceholderUse:
    typed: str  # what the student wrote, such as tokenizer.vocab_size
    origin: str  # a package, or NOT_RUN
    line: str

    @property
    def complaint(self) -> str:
        if self.origin == LIBRARY:
            return (
                f"{self.typed} comes from course_lib or was made with it, and an answer is graded "
                "without course_lib. All that it needs comes in through its arguments."
            )
        if self.origin == NOT_RUN:
            return (
                f"{self.typed} is set by a line that the grader cannot run: it needs a file, the "
                "network, the keyboard or too much time."
            )
        what = "" if self.typed == self.origin else f", which {self.typed} comes from"
        return (
            f"The grader does not have the package {self.origin}{what}. "
            "An answer may use Python's standard library, torch and numpy."
        )


class PlaceholderLog:
    """Notes the uses of placeholders by the code whose globals are `namespace`."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace, self.count, self.last_origin = namespace, 0, NOT_RUN
        self.uses: list[PlaceholderUse] | None = None  # a list only while an answer is being probed

    def note(self, origin: str) -> None:
        self.count, self.last_origin = self.count + 1, origin
        if self.uses is None or origin in SHOWING_ONLY or len(self.uses) >= MAX_USES:
            return
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
        own = [frame for frame in frames if frame.f_globals is self.namespace]
        if own and _line(own[0].f_code, own[0].f_lineno).startswith("print("):
            return
        # A local variable only passes on what came from a name of the notebook, or an import.
        reads = (read for frame in own for read in self._placeholders_read(frame))
        name, line = next(reads, (origin, ""))
        typed = re.search(rf"\b{re.escape(name)}(\.\w+)*", line)
        use = PlaceholderUse(typed[0] if typed else name, origin, line[:300])
        if use not in self.uses:
            self.uses.append(use)

    def _placeholders_read(self, frame: FrameType) -> Iterator[tuple[str, str]]:
        """The placeholders that a frame has read so far, with their lines, the latest first."""
        steps = [s for s in dis.get_instructions(frame.f_code) if s.offset <= frame.f_lasti]
        for step in reversed(steps):
            is_global = step.opname == "LOAD_GLOBAL"
            is_import = step.opname == "IMPORT_NAME" and step.argval.split(".")[0] not in AVAILABLE
            if is_import or (is_global and type(self.namespace.get(step.argval)) is Placeholder):
                line = _line(frame.f_code, step.positions and step.positions.lineno)
                yield step.argval.split(".")[0], line


def _line(code: CodeType, number: int | None) -> str:
    return linecache.getline(code.co_filename, number or 0).strip()


class Placeholder:
    __slots__ = ("_origin", "_placeholder_log")
    _origin: str
    _placeholder_log: PlaceholderLog

    def __init__(self, origin: str, placeholder_log: PlaceholderLog) -> None:
        object.__setattr__(self, "_origin", origin)
        object.__setattr__(self, "_placeholder_log", placeholder_log)

    def _absorb(self, *_: Any, **__: Any) -> "Placeholder":
        self._placeholder_log.note(self._origin)
        return self

    def _refuse(self, *_: Any) -> NoReturn:
        self._absorb()
        raise TypeError(f"this value comes from {self._origin}")

    def __getattr__(self, name: str) -> "Placeholder":
        self._absorb()
        if name.startswith("__"):  # or it would pass for an array, a wrapper and much else
            raise AttributeError(name)
        return self

    def __bool__(self) -> bool:
        self._absorb()
        return False

    def __format__(self, _: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"<from {self._absorb()._origin}>"

    def __iter__(self) -> Any:
        """Gives a loop nothing, but gives `a, b = ...` as many values as it asks for."""
        caller = sys._getframe(1)
        operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        return iter([self._absorb()] * (count if dis.opname[operation] == "UNPACK_SEQUENCE" else 0))

    def __exit__(self, *_: Any) -> None:
        """Lets an error in the `with` block through."""

    __int__ = __float__ = __index__ = __len__ = _refuse


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "or", "and")
_OTHERS = ("call", "getitem", "setitem", "setattr", "enter", "neg", "abs", "round", "invert")
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS, "lt", "le", "gt", "ge"):
    setattr(Placeholder, f"__{_name}__", Placeholder._absorb)


def origin_of(placeholder: Placeholder) -> str:
    return placeholder._origin
