"""Confinement without Landlock, for a grader that is root: another root folder, and another user.

The folder holds Python's modules and the scratch folders, so there is nothing else to read.
"""

import contextlib
import importlib
import os
import shutil
import sys
from pathlib import Path

from grader.sandbox.packages import module_paths

NOBODY = 65534
SCRATCH = "scratch"


def build(root: Path) -> None:
    """Fills the root folder with Python's modules, as hard links if possible, and else copies."""
    for path in map(Path, module_paths()):
        place = root / path.relative_to(path.anchor)
        if path.is_dir():
            place.mkdir(parents=True, exist_ok=True)
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".so" and path.stat().st_size > 50_000_000:
            place.touch()  # torch's own libraries, which every worker has already loaded
            continue
        try:
            os.link(path.resolve(), place)
        except OSError:
            shutil.copy2(path, place)
    for folder, _, _ in os.walk(root):
        Path(folder).chmod(0o755)  # whatever the umask
    (root / SCRATCH).mkdir()
    (root / SCRATCH).chmod(0o711)  # a worker cannot list the others' folders


def load_system_libraries() -> None:
    """Imports Python's compiled modules now, since the jail lacks the libraries that they need."""
    for folder in (Path(entry) for entry in sys.path if entry.endswith("lib-dynload")):
        for name in {file.name.partition(".")[0] for file in folder.glob("*.so")}:
            if not name.startswith(("_test", "_tk", "_curses", "readline", "xx", "_xx")):
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)


def enter(scratch: Path) -> Path:
    """Enters the jail, and returns the scratch folder's path as seen from inside."""
    os.chown(scratch, NOBODY, NOBODY)
    os.chroot(scratch.parents[1])
    os.chdir("/")
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    return Path("/", SCRATCH, scratch.name)
