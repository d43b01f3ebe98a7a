"""Lab 8 at half of the experts, on seeds that its settings were not chosen on.

python benchmarks/sparse_gpt2.py [--seeds 10]     (in the repository's root)
"""

import argparse
import contextlib
import io
import os
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import Any

from course_lib.environment import let_waiting_threads_sleep

let_waiting_threads_sleep()  # as under `lmcourse lab`; it must come before torch is imported

import torch  # noqa: E402

from course_lib.training.arms import Gain  # noqa: E402
from grader.authoring.labs import read_notebook  # noqa: E402

FIRST_SEED = 1000
SIZES = 1, 128, 1024
SOLUTION = Path("solutions/lab8/lab8.ipynb").resolve()


def solution(seed: int) -> dict[str, Any]:
    """The lab's own functions and data. Its demonstrations wait, as for an unfinished answer."""
    os.environ["LMCOURSE_SEED"] = str(seed)
    lab: dict[str, Any] = dict.fromkeys(["check", "yours", "summary"], lambda *_, **__: None)
    for cell in read_notebook(SOLUTION).cells:
        if cell.cell_type == "code":
            exec(cell.source.replace("from course_lib.checks.live import", "#"), lab)
    return lab


def measure(seed: int) -> dict[str, float]:
    lab = solution(seed)
    sparse_gpt2, held_out, dense = lab["sparse_gpt2"], lab["held_out"], lab["dense"]
    null = sparse_gpt2(lab["null_rule"], 0.5).score(held_out)
    top_k = sparse_gpt2(lab["top_k_rule"], null.shares.mean().item()).score(held_out)
    gain = Gain.from_pairs((top_k.losses - null.losses).flatten().tolist())
    row = {"null's share": null.shares.mean().item(), "top-k's share": top_k.shares.mean().item()}
    row |= {"top-k's rise": top_k.loss - dense.score(held_out).loss}
    row |= {"gain": gain.mean, "its interval's low end": gain.low}
    inputs = dense.mlp_inputs(held_out[:, :8])[lab["LAYER"]]
    mixture = inputs[torch.randperm(len(inputs))[: max(SIZES)]]
    for size in SIZES:
        _, masked, dispatched = lab["time_the_layer"](size, 0.5, mixture)
        row |= {f"masked time, {size}": masked, f"dispatched time, {size}": dispatched}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds):
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            rows.append(measure(seed))
        print(seed, *(f"{value:.3f}" for value in rows[-1].values()), flush=True)
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    for name, values in columns.items():
        print(f"{name}: median {median(values):.3f}, from {min(values):.3f} to {max(values):.3f}")
    wins, sure = (sum(x > 0 for x in columns[name]) for name in ("gain", "its interval's low end"))
    removed = fmean(columns["gain"]) / fmean(columns["top-k's rise"])
    print(f"Null wins on {wins} of {len(rows)} seeds, and {sure} intervals exclude 0.")
    print(f"It removes {removed:.0%} of top-k's rise in loss.")
