"""Training several small runs at once, and keeping those that finish."""

import json
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

import torch

from course_lib.files import atomic_writer
from course_lib.training.fingerprint import NotebookCode, fingerprint
from course_lib.training.memory import reuse_freed_memory
from course_lib.training.small_runs import SmallRun

KEPT_RUNS = Path(".lab-runs")
MOST_AT_ONCE = 4  # more would only wait for Python's interpreter lock


def train_all(
    runs: Sequence[SmallRun], keep: bool = False, meanwhile: Callable[[], None] = lambda: None
) -> int:
    """Train each run in place. With `keep`, load those kept earlier, and return their number.

    A small run's tensors are too small to share among cores, so each core takes a run of its own.
    """
    # The first optimizer imports and patches much of torch: do that before threads and digests.
    torch.optim.AdamW([torch.zeros(1)])
    code = [NotebookCode(run) for run in runs]
    paths = [KEPT_RUNS / f"{fingerprint(run)[:16]}.pt" if keep else None for run in runs]
    jobs = [(r, path) for r, path in zip(runs, paths, strict=True) if not (path and _load(r, path))]
    cores, onednn, stop = torch.get_num_threads(), torch.backends.mkldnn.enabled, Event()
    at_once = max(min(len(jobs), cores, MOST_AT_ONCE), 1)

    def finish(run: SmallRun, path: Path | None, steps: Iterator) -> None:
        torch.set_num_threads(cores // at_once)
        if not any(stop.is_set() for _ in steps) and path:
            with atomic_writer(path) as file:
                torch.save((run.model.state_dict(), json.dumps(run.telemetry)), file)

    reuse_freed_memory()
    pool = ThreadPoolExecutor(at_once)
    try:
        # oneDNN would compile a new GELU for each number of tokens that an expert gets.
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
        pending = {pool.submit(finish, run, path, run.steps()) for run, path in jobs}
        while pending:
            done, pending = wait(pending, timeout=0.5, return_when=FIRST_EXCEPTION)
            for job in done:
                job.result()  # raises what the run raised
            meanwhile()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
        torch.backends.mkldnn.enabled = onednn
        for run, used in zip(runs, code, strict=True):
            run.notebook_code = used
    return len(runs) - len(jobs)


def _load(run: SmallRun, path: Path) -> bool:
    """Loads a kept run. Returns False if it was never finished, or its file is damaged."""
    try:
        weights, telemetry = torch.load(path, weights_only=True)
        run.telemetry = json.loads(telemetry)
    except (OSError, RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
        return False
    run.model.load_state_dict(weights)
    return True
