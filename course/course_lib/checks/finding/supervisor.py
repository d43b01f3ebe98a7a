"""How a job reports from its own process, and how that process is held to its time.

A student's computer and the grader start such a process in different ways, and both use this. The
report is a file of JSON lines: each step as it starts, the first prints, and at last the result.
"""

import io
import json
import math
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, BinaryIO

import psutil

from course_lib.checks.finding.jobs import Interrupted, Job
from course_lib.checks.finding.notebook_file import storable
from course_lib.checks.finding.replay import Step
from course_lib.printing import MAX_CHARACTERS

IDLE_SECONDS = 5  # asleep or blocked. Waiting for a busy machine's processor does not count
TOO_SLOW = "It was stopped for taking too much processor time. Is there an endless loop?"
ASLEEP = f"It was stopped after sleeping or waiting for {IDLE_SECONDS} s."
EXITED = "It ended the Python process instead of returning."
# Other systems call every process running, so there only its processor time tells.
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) if psutil.LINUX else ()


class ProcessEnded(Interrupted):
    """The process ended with no result."""


class _Forwarded(io.StringIO):
    def __init__(self, send: Callable[..., None]) -> None:
        super().__init__()
        self.send, self.room = send, MAX_CHARACTERS

    def write(self, text: str) -> int:
        if self.room > 0:
            self.send(printed=text[: self.room])
            self.room -= len(text)
        return len(text)


def carry_out(job: Job, report: BinaryIO) -> None:
    """Runs a job in the worker, and writes its progress to `report`, which is not buffered."""

    def send(**message: Any) -> None:
        report.write(json.dumps(message).encode() + b"\n")

    def announce(step: Step | None, seconds: float) -> None:
        send(step=step, deadline=time.process_time() + seconds)

    with redirect_stdout(_Forwarded(send)) as printed, redirect_stderr(printed):
        send(result=job(announce))


def supervise(
    process: psutil.Process,
    report: BinaryIO,
    echo: Callable[[str], object] = lambda _: None,
    other_limits: Callable[[], str] = lambda: "",
) -> Any:
    """The job's result. If this raises Interrupted instead, the caller must end the process.

    `echo` is given what the answer prints. `other_limits` names one that has been reached, if any.
    """
    step, deadline, unread = None, math.inf, b""
    started, idle, used = time.monotonic(), 0.0, 0.0
    while True:
        time.sleep(pause := min(0.002 + (time.monotonic() - started) / 20, 0.05))
        before = used
        status, used = _state(process)  # first, so that the deadline is never the older of the two
        *lines, unread = (unread + report.read()).split(b"\n")
        for line in lines:
            match _parsed(line):
                case {"result": result}:
                    return json.loads(storable(json.dumps(result, ensure_ascii=False)))
                case {"printed": str(text)}:
                    echo(storable(text))
                case {"step": [int(cell), int(position)], "deadline": float(deadline)}:
                    step = cell, position
                case {"deadline": float(deadline)}:
                    step = None
        if status == psutil.STATUS_ZOMBIE:
            raise ProcessEnded(EXITED, step)
        if deadline < math.inf and used == before and status not in _BUSY:
            idle += pause
        if used > deadline:
            raise Interrupted(TOO_SLOW, step)
        if cause := (pause > 0.01 and other_limits()) or (idle > IDLE_SECONDS and ASLEEP):
            raise Interrupted(cause, step)


def _state(process: psutil.Process) -> tuple[str, float]:
    """A process's status, and the processor time that it has used."""
    try:
        with process.oneshot():
            return process.status(), sum(process.cpu_times()[:2])
    except psutil.NoSuchProcess:
        return psutil.STATUS_ZOMBIE, 0.0


def _parsed(line: bytes) -> Any:
    """One line of the report, or None if it is not JSON. The student's code can write there too."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
