"""The folder that holds one run."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from course_lib import versioned
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.training.long_runs import checkpoints
from course_lib.training.long_runs.checkpoints import Checkpoint, read_checkpoint
from course_lib.training.telemetry import Row
from course_lib.versioned import Damaged

RUNS = Path("runs")


@dataclass(frozen=True)
class Start:
    """What run.json holds."""

    settings: dict[str, Any]
    tokens: str  # their SHA-256 sum


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def unused(cls) -> "RunFolder":
        return cls(RUNS / str(max(_run_numbers(), default=0) + 1))

    @classmethod
    def newest(cls) -> "RunFolder":
        if not _run_numbers():
            raise CourseError(f"There is no run in {RUNS}/. Train one, or name a run's folder.")
        return cls(RUNS / str(max(_run_numbers())))

    def checkpoint(self, label: int | str) -> Path:
        return self.path / f"checkpoint_{label}.pt"

    def furthest_checkpoint(self) -> tuple[Path, Checkpoint] | None:
        """The furthest that can be read, with its contents. None if the run has none at all."""
        labels = {
            path.stem.removeprefix("checkpoint_") for path in self.path.glob("checkpoint_*.pt")
        }
        numbered = sorted(filter(str.isdecimal, labels), key=int, reverse=True)
        good: list[tuple[Path, Checkpoint]] = []
        damaged = []
        for label in [label for label in ("final", "latest") if label in labels] + numbered:
            try:
                good.append((self.checkpoint(label), read_checkpoint(self.checkpoint(label))))
            except Damaged:
                damaged.append(self.checkpoint(label).name)
                continue
            if label != "latest":  # a kill can leave that one beside a later numbered one
                break
        furthest = max(good, key=lambda found: found[1]["step"], default=None)
        if damaged and not furthest:
            raise Damaged(f"Every checkpoint in {self.path} is damaged: {', '.join(damaged)}.")
        if damaged and furthest:
            print(
                f"Damaged: {', '.join(damaged)}. The last good one is {furthest[0]}.",
                file=sys.stderr,
            )
        return furthest

    def best_checkpoint(self) -> tuple[Path, Checkpoint] | None:
        """The one with the lowest held-out loss, or the furthest if that one was not kept."""
        if (path := self.checkpoint("best")).exists():
            try:
                return path, read_checkpoint(path)
            except Damaged:
                print(f"Damaged: {path.name}.", file=sys.stderr)
        return self.furthest_checkpoint()

    def require_unused(self) -> None:
        names = ("run.json", "telemetry.json", "checkpoint_*.pt")
        if any(any(self.path.glob(name)) for name in names):
            raise CourseError(
                f"{self.path} already holds a run. Continue it with --resume, "
                "or choose another --output_dir."
            )

    def lock(self) -> BaseFileLock:
        """Claim the folder for this process, which also shows that it can be written to."""
        self.path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise CourseError(f"Another run is training in {self.path} right now.") from None
        for leftover in self.path.glob(".*.partial"):
            leftover.unlink()
        return lock

    def write_start(self, start: Start) -> None:
        versioned.save(self.path / "run.json", start, checkpoints.FORMAT_VERSION)

    def read_start(self) -> Start:
        return versioned.load(self._file("run.json"), Start, checkpoints.FORMAT_VERSION)

    def write_telemetry(self, rows: list[Row]) -> None:
        write_atomically(self.path / "telemetry.json", json.dumps(rows))

    def read_telemetry(self) -> list[Row]:
        path = self._file("telemetry.json")
        try:
            rows = json.loads(path.read_bytes())
        except ValueError as error:
            raise Damaged(f"{path} is damaged: {error}") from error
        needed = {"step", "lm_loss", "null_ratio", "zero_compute_ratio", "expert_counts"}
        listed = isinstance(rows, list) and rows
        if not listed or not all(isinstance(row, dict) and needed <= row.keys() for row in rows):
            raise CourseError(f"{path} holds no training steps.")
        return rows

    def _file(self, name: str) -> Path:
        if not (path := self.path / name).is_file():
            raise CourseError(f"{self.path} has no {name}, so it is not the folder of a run.")
        return path


def _run_numbers() -> list[int]:
    return [int(path.name) for path in RUNS.glob("*") if path.name.isdecimal()]
