"""Making sure that confined code can read the packages that an answer may import."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from course_lib.checks.finding.placeholders import PACKAGES
from course_lib.checks.finding.replay import Announce

# torch and IPython import these inside some of their functions.
_IMPORTED_LATE = ("sympy", "mpmath", "torchgen", "functorch", "filelock", "traitlets")
_NEVER_IMPORTED = {"site-packages", "dist-packages", "test", "tests", "include", "idlelib"}


def package_paths() -> list[Path]:
    """The folder of each package that an answer may import, or the file of a lone module."""
    specs = filter(None, map(find_spec, (*PACKAGES, *_IMPORTED_LATE)))
    files = (Path(spec.origin) for spec in specs if spec.origin)
    return [file.parent if file.name == "__init__.py" else file for file in files]


def module_paths() -> Iterator[str]:
    """Every folder and file that an import in an answer could need."""
    suffixes = (".py", ".so", f".{sys.implementation.cache_tag}.pyc")
    for root in (Path(sysconfig.get_path("stdlib")), *package_paths()):
        yield str(root)
        for parent, folders, files in os.walk(root):
            folders[:] = [name for name in folders if name not in _NEVER_IMPORTED]
            # Debian links sitecustomize to /etc. Python has imported it before any job starts.
            modules = (n for n in files if n.endswith(suffixes) and "customize." not in n)
            yield from (f"{parent}/{name}" for name in (*folders, *modules))


@dataclass
class OpenEveryModule:
    """A job whose result is the first error, or "". Permissions, links and mounts can all fail."""

    paths: list[str]

    def prepare(self) -> None:
        pass

    def __call__(self, announce: Announce) -> str:
        try:
            for path in self.paths:
                os.close(os.open(path, os.O_RDONLY))
        except OSError as error:
            return f"{error.filename} ({error.strerror})"
        return ""
