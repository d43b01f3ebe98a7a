"""The trainer's commands on a CUDA device. docs/maintaining.md says how to run these."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from course_lib.commands import main
from course_lib.training.learner import Diverged
from course_lib.training.long_runs import devices
from course_lib.training.long_runs.settings import PRESETS, Settings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SMALL = [
    *("train", "--preset", "small", "--n_layers", "2"),
    *("--budget_rate", "0.5", "--gen_tokens", "20", "--lr", "1e-3"),
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lmcourse(*arguments):
    assert main(list(map(str, arguments))) == 0


def require_alike(folder, other, tolerance):
    rows, others = (json.loads(Path(f, "telemetry.json").read_text()) for f in (folder, other))
    for a, b in zip(rows, others, strict=True):
        assert a.keys() == b.keys() and (a["step"], a["lr"]) == (b["step"], b["lr"])
        for key in {"lm_loss", "val_loss", "null_ratio", "null_bias"} & a.keys():
            assert a[key] == pytest.approx(b[key], abs=tolerance), (a["step"], key)


@pytest.mark.parametrize(("first", "then"), [("cpu", "cuda"), ("cuda", "cpu"), ("cuda", "cuda")])
def test_a_run_moves_between_devices(first, then):
    flags = *SMALL, "--steps", 40, "--save_interval", 15, "--precision", "fp32"
    lmcourse(*flags, "--device", "cpu", "--output_dir", "whole")
    lmcourse(*flags, "--device", first, "--output_dir", "moved")
    for label in ("final", 30):
        Path(f"moved/checkpoint_{label}.pt").unlink()
    lmcourse("train", "--resume", "--device", then, "--output_dir", "moved")
    require_alike("moved", "whole", 0.005)
    lmcourse("sample", "moved", "--device", first, "--tokens", 80)
    lmcourse("plot", "moved")


@pytest.mark.parametrize("experts", [8, 32], ids=["masked", "grouped"])
def test_a_compiled_run_follows_the_cpu(monkeypatch, capsys, experts):
    monkeypatch.setattr(devices, "STEPS_THAT_REPAY_COMPILING", 1)
    # At a gain of 0.5, the controller of 32 experts swings, and magnifies what bf16 rounds off.
    flags = *SMALL, "--steps", 60, "--n_experts", experts, "--budget_rate", 0.1
    lmcourse(*flags, "--device", "cpu", "--precision", "fp32", "--output_dir", "cpu")
    lmcourse(*flags, "--output_dir", "gpu")
    assert capsys.readouterr().out.count("Compiling") == 1
    require_alike("gpu", "cpu", 0.03)


def test_a_replayed_step_never_waits_and_divergence_is_caught_at_its_step():
    settings = Settings.from_values(PRESETS["small"] | {"vocab_size": 50, "budget_rate": 0.5})
    learner, x = devices.new_learner(settings, torch.device("cuda")), torch.randint(50, (16, 64))
    learner.step(1, x, x)
    torch.cuda.set_sync_debug_mode("error")
    launched = []
    for step in range(2, 9):
        if step == 6:
            learner.model.final_norm.weight.data.fill_(torch.nan)
        launched.append(learner.launch(step, x, x))
    torch.cuda.set_sync_debug_mode("default")
    with pytest.raises(Diverged, match="At step 6 "):
        list(learner.rows(2, launched))


def test_ctrl_c_saves():
    command = [sys.executable, "-m", "course_lib", *SMALL, "--steps", "4999", "--output_dir", "run"]
    process = subprocess.Popen(command)
    while not Path("run/telemetry.json").exists():
        assert process.poll() is None
        time.sleep(0.1)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    saved = torch.load("run/checkpoint_latest.pt")
    assert saved["step"] == saved["optimizer_state_dict"]["state"][0]["step"] > 1


def test_torchrun_follows_one_process():
    flags = [*SMALL, "--steps", "30", "--precision", "fp32"]
    lmcourse(*flags, "--output_dir", "one")
    launch = ["--nproc_per_node", "gpu", "--rdzv_backend", "c10d", "--rdzv_endpoint", "127.0.0.1:0"]
    launch += ["--local_addr", "127.0.0.1", "-m", "course_lib"]
    torchrun = [sys.executable, "-m", "torch.distributed.run"]
    subprocess.run([*torchrun, *launch, *flags, "--output_dir", "all"], check=True)
    require_alike("all", "one", 0.005)
