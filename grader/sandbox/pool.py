"""The grader's side of the sandbox. Nothing that comes back is unpickled or evaluated."""

import contextlib
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import psutil

from course_lib.checks.finding.jobs import Interrupted, Job
from course_lib.checks.finding.own_process import worker_settings
from course_lib.checks.finding.supervisor import TOO_SLOW, ProcessEnded, supervise
from course_lib.errors import CourseError
from grader.sandbox import jail, limits
from grader.sandbox.confinement import Confinement, choose_confinement
from grader.sandbox.packages import OpenEveryModule, module_paths

TRIES = 3
T = TypeVar("T")
# A worker cannot send itself these, so they come from a person, or from a machine out of memory.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


class MachineFailure(CourseError):
    """The machine, not the student's code, kept a job from finishing. It is never a mark."""


class _MachineError(Exception):
    """One try failed through no fault of the student's."""


class _Crashed(Interrupted):
    pass


class Sandbox:
    def __init__(
        self, secrets: Sequence[Path], confinement: Confinement, under: Path | None = None
    ) -> None:
        """Starts the sandbox. Its scratch folder is made in `under`, or else in the temp folder."""
        self._secrets, self._confinement = secrets, confinement
        self._scratch = tempfile.TemporaryDirectory(prefix="lmgrader-", dir=under)
        self._closed = False
        self._start()

    def _start(self) -> None:
        self._control, theirs = socket.socketpair()
        self._replies = self._control.makefile("rb")
        mode, scratch = self._confinement, Path(self._scratch.name).resolve()
        scratch.mkdir(mode=0o700, exist_ok=True)
        with theirs:
            self._server = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "grader.sandbox.server",
                    mode,
                    scratch,
                    *self._secrets,
                ],
                env=_environment(),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # so that Ctrl-C cannot pass for a student's crash
            )

    def run(self, job: Job) -> Any:
        """The job's result. Raises Interrupted if its own code stops it, or else MachineFailure."""
        crashed_before = False
        for _ in range(TRIES):
            _require_room()
            try:
                return self._attempt(job)
            except _Crashed:
                if crashed_before:  # a crash is the student's only if it happens again
                    raise
                crashed_before, trouble = True, "its worker crashed, but not every time."
            except _MachineError as error:
                trouble = str(error)
            except OSError as error:
                trouble = f"the temp folder cannot be used: {error}"
            finally:
                _require_room()
        raise MachineFailure(f"The grading machine failed {TRIES} times: {trouble}")

    def _attempt(self, job: Job) -> Any:
        with (
            tempfile.TemporaryFile() as request,
            tempfile.NamedTemporaryFile("ab") as report,
            Path(report.name).open("rb", buffering=0) as reading,
        ):
            pickle.dump(job, request)
            request.seek(0)
            pid = self._ask(request.fileno(), report.fileno())
            worker = stopped = None
            try:
                worker = psutil.Process(pid)
                result = supervise(worker, reading, other_limits=partial(self._limit, worker))
            except Interrupted as interrupted:
                stopped = interrupted
            except psutil.NoSuchProcess:
                raise _MachineError("its worker vanished.") from None
            finally:
                ending = self._end(worker)
        if ending["complaint"]:
            raise _MachineError(f"the sandbox could not be set up:\n{ending['complaint']}")
        if isinstance(stopped, ProcessEnded) and ending["signal"]:
            raise _explained(ending["signal"], ending["seconds"], stopped)
        if stopped:
            raise stopped
        return result

    def _ask(self, *handles: int) -> Any:
        """The server's next reply."""
        try:
            socket.send_fds(self._control, [b"?"], handles)
            return json.loads(self._replies.readline())
        except (OSError, ValueError):
            if self._closed:
                raise MachineFailure("Grading was stopped.") from None
            self._stop()
            self._start()
            raise _MachineError("the sandbox's server stopped. Is memory short?") from None

    def _end(self, worker: psutil.Process | None) -> dict[str, Any]:
        try:
            return self._ask()
        except _MachineError:
            with contextlib.suppress(psutil.NoSuchProcess):
                if worker:  # it has outlived its server
                    worker.kill()
            raise

    def _limit(self, worker: psutil.Process) -> str:
        with contextlib.suppress(psutil.NoSuchProcess):
            if worker.status() == psutil.STATUS_STOPPED:
                raise _MachineError("its worker was suspended from outside.")
        return limits.DISK_FULL if limits.overflows(Path(self._scratch.name)) else ""

    def _stop(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._server.wait()
        self._replies.close()
        self._control.close()

    def close(self) -> None:
        self._closed = True
        self._stop()
        self._scratch.cleanup()


def _environment() -> dict[str, str]:
    environment = worker_settings() | {
        "PATH": os.defpath,
        "USER": "student",
        # With Python's heap in huge pages, a fork takes half the time.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "PYTHONMALLOC": "malloc",
    }
    # These say where the system keeps things, and nothing about the person who grades.
    environment |= dict.fromkeys(("TMPDIR", "TORCHINDUCTOR_CACHE_DIR"), tempfile.gettempdir())
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] = libraries
    return environment


def _require_room() -> None:
    folder = tempfile.gettempdir()
    disk = os.statvfs(folder)
    few_files = disk.f_files and disk.f_favail < 2 * limits.SCRATCH_FILES
    if disk.f_bavail * disk.f_frsize < limits.FREE_BYTES or few_files:
        raise MachineFailure(
            f"The temp folder {folder} is nearly full, and grading needs "
            f"{limits.FREE_BYTES >> 20} MB there. Make room, or set TMPDIR to another folder."
        )


def _explained(number: int, seconds: float, ended: ProcessEnded) -> Exception:
    """Whose fault it is that this signal ended a worker."""
    if number == signal.SIGXFSZ:
        return Interrupted(limits.FILE_TOO_LARGE, ended.step)
    if seconds > 0.9 * limits.CPU_SECONDS:
        return Interrupted(TOO_SLOW, ended.step)
    name = signal.strsignal(number)
    if number in _FROM_OUTSIDE:
        return _MachineError(f"its worker was ended from outside ({name}). Is memory short?")
    return _Crashed(limits.CRASHED.format(name), ended.step)


class SandboxPool:
    """One sandbox for each job that runs at a time."""

    def __init__(self, size: int, secrets: Sequence[Path]) -> None:
        confinement, self._jail = choose_confinement(), None
        _require_room()
        if confinement == Confinement.JAIL:
            self._jail = tempfile.TemporaryDirectory(prefix="lmgrader-")
            jail.build(Path(self._jail.name, "root"))
        scratch = Path(self._jail.name, "root", jail.SCRATCH) if self._jail else None
        self._all = [Sandbox(secrets, confinement, scratch) for _ in range(size)]
        self._free: SimpleQueue[Sandbox] = SimpleQueue()
        for sandbox in self._all:
            self._free.put(sandbox)
        self._threads = ThreadPoolExecutor(size)

    def require_packages(self) -> None:
        """Refuses to grade if confined code cannot read the packages that an answer may import."""
        job = OpenEveryModule([path for path in module_paths() if not path.endswith(".pyc")])
        if unreadable := self.submit(lambda sandbox: sandbox.run(job)).result():
            raise MachineFailure(
                f"Students' code could not read {unreadable}, so nothing was graded. Install "
                "Python and its packages as plain files that this user can read without privileges."
            )

    def submit(self, work: Callable[[Sandbox], T]) -> Future[T]:
        def with_a_sandbox() -> T:
            sandbox = self._free.get()
            try:
                return work(sandbox)
            finally:
                self._free.put(sandbox)

        return self._threads.submit(with_a_sandbox)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for sandbox in self._all:
            sandbox.close()
        if self._jail:
            self._jail.cleanup()
