"""The other end of `OwnProcess`. It reads jobs from its standard input until that is closed.

It runs a notebook's cells again and again, so it keeps them from the student's files and from the
network, as the grader does. That guards against accidents only: it is no sandbox.
"""

import os
import pickle
import sys
import tempfile
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

import torch

import course_lib.checks.finding.warm  # noqa: F401
from course_lib.checks.finding.supervisor import carry_out
from course_lib.checks.probing.isolation import usual_settings

_WRITING = os.O_WRONLY | os.O_RDWR
# Python's audit events, with the places of the arguments that name a path to be changed.
_CHANGES = {"os.mkdir": [0], "os.remove": [0], "os.rmdir": [0], "os.rename": [0, 1]}
_CHANGES |= {"os.truncate": [0], "os.chmod": [0], "os.symlink": [1], "shutil.rmtree": [0]}
_NEVER = ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.kill", "socket.connect")


class _Guard:
    scratch: Path | None = None  # while a job runs

    def __call__(self, event: str, arguments: tuple) -> None:
        if self.scratch is None:
            return
        if event in _NEVER:
            raise PermissionError("A check starts no program, and uses no network.")
        places = [0] if event == "open" and arguments[2] & _WRITING else _CHANGES.get(event, [])
        for path in (arguments[place] for place in places if not isinstance(arguments[place], int)):
            inside = Path(os.fsdecode(path)).resolve().is_relative_to(self.scratch)
            if not inside and path != os.devnull:
                raise PermissionError(f"A check writes only in its own empty folder, not {path}.")


def _save_through_python(value: Any, f: Any, *arguments: Any, **options: Any) -> None:
    """Saves as `torch.save` does, but opens the file in Python, where the guard can see it."""
    if not isinstance(f, str | os.PathLike):
        return torch.serialization.save(value, f, *arguments, **options)
    with Path(f).open("wb") as file:
        return torch.serialization.save(value, file, *arguments, **options)


def _receive(source: BinaryIO, jobs: SimpleQueue) -> None:
    try:
        while True:
            jobs.put(pickle.load(source))
    finally:
        os._exit(0)  # the kernel has gone, even if an answer is still running


def main() -> None:
    source, greeting = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    jobs: SimpleQueue = SimpleQueue()
    Thread(target=_receive, args=(source, jobs), daemon=True).start()
    guard = _Guard()
    sys.addaudithook(guard)
    torch.save = _save_through_python  # type: ignore[assignment]
    print(os.getpid(), file=greeting, flush=True)
    while True:
        job, folder = jobs.get()
        job.prepare()
        scratch = Path(folder, "scratch").resolve()
        scratch.mkdir()
        os.chdir(scratch)
        tempfile.tempdir = str(scratch)
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE"), str(scratch)))
        with Path(folder, "report").open("ab", buffering=0) as report, usual_settings():
            guard.scratch = scratch
            carry_out(job, report)
            guard.scratch = None
        os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
