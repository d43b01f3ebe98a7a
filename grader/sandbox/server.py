"""A warm process that forks one confined worker for each job, and clears up after it.

It starts with a clean environment and never reads a job or a result: it only passes their
descriptors on. So a worker finds nothing of the hidden tests or of other students in its memory.
"""

import contextlib
import gc
import json
import os
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path

import course_lib.checks.finding.warm  # noqa: F401
from grader.sandbox import worker
from grader.sandbox.confinement import Confinement


def serve(
    control: socket.socket, scratch: Path, secrets: list[Path], confinement: Confinement
) -> None:
    """Forks a worker for each job, sends its pid, ends it when told to, and says how it ended."""
    confine = worker.confiner(confinement, scratch, secrets)
    gc.freeze()  # or a worker's first collection would copy every page
    while handles := socket.recv_fds(control, 1, 2)[1]:
        # A failure to confine is reported on a pipe that the student's code never holds.
        complaints, complain = os.pipe()
        if (child := os.fork()) == 0:
            try:
                job = worker.prepare(handles[0], handles[1], confine)
            except BaseException:
                os.write(complain, traceback.format_exc(limit=-3).encode())
                os._exit(1)
            worker.work(job)
        for handle in (complain, *handles):
            os.close(handle)
        try:
            control.sendall(b"%d\n" % child)
            control.recv(1)  # it also returns if the grader has gone
        finally:
            ending = _end(child)
            _empty(scratch)
        with os.fdopen(complaints) as file:
            control.sendall(json.dumps(ending | {"complaint": file.read()}).encode() + b"\n")


def _end(child: int) -> dict[str, float]:
    """The signal that ended the worker, or 0, and the processor time that it used."""
    os.kill(child, signal.SIGKILL)
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)  # only unconfined code can have started processes
    _, status, usage = os.wait4(child, 0)
    number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
    return {"signal": number, "seconds": usage.ru_utime + usage.ru_stime}


def _empty(scratch: Path) -> None:
    """Empties a folder, even one that is too deep or unreadable for Python's own rmtree."""
    if any(scratch.iterdir()):
        subprocess.run(["chmod", "-R", "u+rwX", scratch])
        subprocess.run(["rm", "-rf", "--", *scratch.iterdir()], check=True)


if __name__ == "__main__":
    mode, folder, *paths = sys.argv[1:]
    # The grader's socket comes as standard input, which a worker must not inherit.
    connection = socket.socket(fileno=os.dup(0))
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    with contextlib.suppress(ConnectionError):
        serve(connection, Path(folder), list(map(Path, paths)), Confinement(mode))
    with contextlib.suppress(OSError):
        Path(folder).rmdir()  # the grader may have been killed
    os._exit(0)
