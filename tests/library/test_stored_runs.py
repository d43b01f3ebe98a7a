"""The runs that earlier releases stored still work. Those releases made the files in stored/."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from course_lib.commands import main

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(("release", "router"), [("0.1.0", "null"), ("0.2.0", "threshold")])
def test_a_run_samples_plots_and_resumes_as_it_did(in_process, tmp_path, release, router):
    stored = STORED / release
    run = shutil.copytree(stored / "run", tmp_path / "run")
    sample = in_process(main, "sample", run, "--tokens", 60, "--device", "cpu")
    source = f"From {run / 'checkpoint_20.pt'}, at step 20:\n"
    assert sample == (stored / "sample.txt").read_text() + source
    in_process(main, "plot", run)

    # The telemetry is of all 30 steps, and the checkpoint of step 20.
    flags = "--output_dir", run, "--dataset", STORED / "robots.txt", "--device", "cpu"
    in_process(main, "train", "--resume", "--budget_rate", 0.5, *flags)
    then, now = (json.loads((f / "telemetry.json").read_text()) for f in (stored / "run", run))
    for old, new in zip(then, now, strict=True):
        for key in ("per_layer_expert_counts", "generated_text"):
            assert old.pop(key, None) == new.get(key)
        assert all(
            new[key] == pytest.approx(value, rel=1e-4, abs=1e-6) for key, value in old.items()
        )
    settings = torch.load(run / "checkpoint_final.pt")["settings"]
    assert (settings["router"], settings["renormalise"]) == (router, True)
    assert "best held-out loss" in in_process(
        main, "plot", stored / "run", run, "--output", tmp_path / "both.png"
    )
