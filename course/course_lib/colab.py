"""Working in Google Colab, which has every package that the labs need, but no notebook file."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from course_lib.files import write_atomically

HANDOUT = Path(__file__).resolve().parents[1]
REPLY_SECONDS = 20


def running() -> bool:
    return "google.colab" in sys.modules


def start(lab: str) -> None:
    """A Colab copy's first cell calls this, once it has unpacked the hand-out."""
    folder, given = _own_copy(lab).parent, HANDOUT / "release" / lab
    if given.is_dir() and not folder.exists():  # the lab's other files, such as data
        shutil.copytree(given, folder, ignore=shutil.ignore_patterns(f"{lab}.ipynb"))
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    _provide_lmcourse()
    # Each session gets a new machine, so only the notebook's outputs remember the seed.
    if seed := re.search(r"Your seed is (\d+)\.", json.dumps(_open_notebook())):
        os.environ["LMCOURSE_SEED"] = seed[1]
    print(f"Ready for {lab}. To hand it in: File → Download → Download .ipynb")


def saved_notebook(lab: str) -> Path:
    """A file with the notebook as Colab would download it now."""
    if not (notebook := _open_notebook()):
        raise TimeoutError("Colab's page did not send the notebook.")
    write_atomically(_own_copy(lab), json.dumps(notebook))
    return _own_copy(lab)


def _own_copy(lab: str) -> Path:
    return HANDOUT / "my-labs" / lab / f"{lab}.ipynb"


def _open_notebook() -> dict[str, Any] | None:
    try:
        from google.colab import _message

        return _message.blocking_request("get_ipynb", timeout_sec=REPLY_SECONDS)["ipynb"]
    except Exception:  # Colab does not document this request, and a lab works without it
        return None


def _provide_lmcourse() -> None:
    """Makes `!lmcourse ...` work in a cell, although nothing is installed."""
    program = HANDOUT / "bin" / "lmcourse"
    folder, python = shlex.quote(str(HANDOUT)), shlex.quote(sys.executable)
    write_atomically(program, f'#!/bin/sh\nPYTHONPATH={folder} exec {python} -m course_lib "$@"\n')
    program.chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(program.parent), *os.get_exec_path()])
