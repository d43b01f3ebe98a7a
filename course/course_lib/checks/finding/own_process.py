"""Running jobs on a student's own computer, in a second Python process that is kept for the next.

It is started afresh and never forks, so it works alike on every system, with or without a GPU.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import psutil

from course_lib.checks.finding.jobs import Job
from course_lib.checks.finding.supervisor import supervise
from course_lib.errors import CourseError


def worker_settings() -> dict[str, str]:
    """The environment variables under which every answer runs, here and in the grader."""
    return {
        "PYTHONPATH": os.pathsep.join(
            str(Path(folder).absolute()) for folder in sys.path if folder
        ),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "TORCHDYNAMO_DISABLE": "1",  # torch.compile then changes nothing
    }


class OwnProcess:
    """The process that runs a student's checks. It starts at once, to import torch in good time."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._worker: psutil.Process | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="lmcourse-", ignore_cleanup_errors=True)
        self._complaints = Path(self._folder.name, "complaints").open("w+b")  # noqa: SIM115
        self._launcher = subprocess.Popen(
            [sys.executable, "-P", "-m", "course_lib.checks.finding.own_worker"],
            env=os.environ | worker_settings(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            # So that Stop and Ctrl-C reach this process alone.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def _ready(self) -> psutil.Process:
        """Waits until the process has started. That time counts against no answer."""
        if self._worker and self._launcher.poll() is not None:
            self._restart()
        if not self._worker:
            # On Windows the launcher is not the worker, so the worker says who it is.
            pid = cast(IO[bytes], self._launcher.stdout).readline()
            if not pid:
                self._complaints.seek(0)
                cause = self._complaints.read()[-500:].decode(errors="replace")
                self._restart()
                raise CourseError(f"The check could not start. Your code is not at fault.\n{cause}")
            self._worker = psutil.Process(int(pid))
        return self._worker

    def run(self, job: Job, echo: Callable[[str], object] = lambda _: None) -> Any:
        worker, jobs = self._ready(), cast(IO[bytes], self._launcher.stdin)
        with (
            tempfile.TemporaryDirectory(
                dir=self._folder.name, ignore_cleanup_errors=True
            ) as folder,
            Path(folder, "report").open("x+b", buffering=0) as report,
        ):
            try:
                pickle.dump((job, folder), jobs)
                jobs.flush()
                return supervise(worker, report, echo)
            except BaseException:
                self._restart()
                raise

    def _restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        for process in filter(None, [self._worker, self._launcher]):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._launcher.communicate()
        self._complaints.close()
        self._folder.cleanup()
