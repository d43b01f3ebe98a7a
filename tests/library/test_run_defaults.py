"""What `lmcourse train` decides for itself, which texts it takes, and how runs are compared."""

import json
import random
from functools import partial
from pathlib import Path
from threading import Event

import pytest
import torch

from course_lib.commands import main
from course_lib.data import corpus
from course_lib.models.moe import ROUTERS, ModelConfig
from course_lib.plots.comparison import RunCurve, arms
from course_lib.training.long_runs.checkpoints import read_checkpoint
from course_lib.training.long_runs.settings import Settings, fitted_to_text

TINY = [
    *("--preset", "small", "--width", 32, "--n_layers", 1, "--context", 16, "--gen_tokens", 5),
    *("--precision", "fp32", "--device", "cpu"),
]
NOISE = "".join(random.Random(0).choices("aaaabbc defgh", k=600))  # it can only be memorised


@pytest.fixture
def lmcourse(in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.txt").write_text(NOISE)
    return partial(in_process, main)


def stored(name, run=1):
    return json.loads(Path(f"runs/{run}/{name}.json").read_text())


def test_the_default_text_gets_a_short_run_and_a_large_one_the_usual():
    defaults = Settings.from_values({})
    assert fitted_to_text(defaults, 100_000) == {
        "steps": 387,
        "warmup_steps": 100,
        "lr": 6e-4,
        "eval_interval": 39,
    }
    assert fitted_to_text(defaults, 10_000_000) == {}


def test_a_short_text_gets_a_fitted_run_whose_best_weights_are_sampled(lmcourse):
    flags = [*TINY, "--dataset", "text.txt", "--batch", 64]
    output = lmcourse("train", *flags)
    assert "114 steps make 216.2 passes" in output
    assert "\r" not in output and "step/s" not in output
    losses = {row["step"]: row["val_loss"] for row in stored("telemetry") if "val_loss" in row}
    best = min(losses, key=losses.get)
    assert len(losses) == 11 and 1 < best < 114  # it overfits
    assert f"at step {best}." in output
    assert "Finished" in lmcourse("train", "--resume", *flags)

    sample = partial(lmcourse, "sample", "--tokens", 80)
    from_best = sample("runs/1/checkpoint_best.pt")
    assert sample() == f"{from_best}From runs/1/checkpoint_best.pt, at step {best}:\n"
    assert sample("runs/1/checkpoint_final.pt") != from_best


def test_flags_are_never_overruled(lmcourse):
    flags = [*TINY, "--dataset", "text.txt", "--batch", 512]
    lmcourse("train", *flags, "--warmup_steps", 12, "--lr", 1e-4)
    lmcourse("train", *flags, "--steps", 20)
    fitted, given = (stored("run", run)["settings"] for run in (1, 2))
    assert (fitted["steps"], fitted["warmup_steps"], fitted["lr"]) == (15, 12, 1e-4)
    assert (given["steps"], given["warmup_steps"], given["eval_interval"]) == (20, 50, 250)


def test_a_resumed_run_keeps_a_best_from_before_it_stopped(lmcourse):
    flags = ["--dataset", "text.txt", "--batch", 64, "--save_interval", 100]
    lmcourse("train", *TINY, *flags)
    before = Path("runs/1/checkpoint_best.pt").read_bytes()
    Path("runs/1/checkpoint_final.pt").unlink()
    lmcourse("train", "--resume")
    assert Path("runs/1/checkpoint_best.pt").read_bytes() == before


def test_weights_saved_between_evaluations_can_be_the_best(lmcourse, monkeypatch):
    pressed = Event()
    pressed.set()  # as by Ctrl-C, so each command makes one step
    monkeypatch.setattr("course_lib.training.long_runs.run.Event", lambda: pressed)
    for _ in range(3):
        resume = ["--resume"] if Path("runs").exists() else []
        lmcourse("train", *TINY, "--steps", 50, "--warmup_steps", 0, *resume, ok=False)
    assert read_checkpoint(Path("runs/1/checkpoint_best.pt"))["step"] == 3


@pytest.mark.parametrize("routing", [["--rho", 1], ["--rho", 0.5], ["--budget_rate", 0.5]])
def test_with_one_choice_the_language_loss_trains_the_router(lmcourse, routing):
    silent = "--balance_weight", 0, "--z_weight", 0, "--weight_decay", 0
    lmcourse("train", *TINY, *silent, *routing, "--top_k", 1, "--steps", 4, "--save_interval", 1)
    first, last = (read_checkpoint(Path(f"runs/1/checkpoint_{step}.pt")) for step in (1, 4))
    name = "blocks.0.moe.router.weight"
    assert (first["model_state_dict"][name] - last["model_state_dict"][name]).abs().max() > 1e-4
    assert last["settings"]["renormalise"] is False


@pytest.mark.parametrize(("router", "gates"), [("null", [6 / 10, 0]), ("threshold", [6 / 8, 0])])
def test_a_gate_that_is_not_renormalised_is_the_experts_probability(router, gates):
    logits = torch.tensor([[[6, 2, 1], [0.5, 0.25, 3]]]).log()
    config = ModelConfig(n_experts=2, top_k=1, rho=0.5, renormalise=False)
    routing = ROUTERS[router](logits, torch.zeros(()), config)
    assert routing.gates.flatten().tolist() == pytest.approx(gates)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_folder_gives_its_texts_in_order_and_names_what_it_leaves_out(tmp_path, capsys):
    texts = {"b.md": b"\xef\xbb\xbfthree\r\n", "a/2.txt": b"two", "a/1.txt": b"one"}
    others = {"photo.png": b"\x89PNG\0", "old.txt": b"caf\xe9", "empty.txt": b""}
    write_files(tmp_path, texts | others | {".git/HEAD": b"hidden", "._b.md": b"hidden"})
    tokens, tokenizer = corpus.load_tokens([str(tmp_path)], "char")
    assert tokenizer.decode(tokens.tolist()) == "one\ntwo\nthree\n"
    notice = capsys.readouterr().err
    assert "Left out 3" in notice and all(name in notice for name in others)
    listed = corpus.load_tokens([str(tmp_path / name) for name in sorted(texts)], "char")[0]
    assert listed.tolist() == tokens.tolist()


def test_a_run_inside_the_folder_that_it_reads_can_be_resumed(lmcourse):
    Path("more.txt").write_text(NOISE.upper())
    lmcourse("train", *TINY, "--dataset", ".", "--steps", 2)
    lmcourse("plot")
    assert "Left out" not in lmcourse("train", "--resume")
    lmcourse("train", "--resume", "--dataset", "more.txt", "text.txt")
    swapped = lmcourse("train", "--resume", "--dataset", "text.txt", "more.txt", ok=False)
    assert "not the text that this run began on" in swapped
    Path("nothing").mkdir()
    assert "holds no UTF-8 text" in lmcourse("train", *TINY, "--dataset", "nothing", ok=False)


def test_runs_are_compared_by_the_flops_that_they_really_spent(lmcourse):
    for flags in (["--top_k", 2], ["--top_k", 2, "--seed", 1], ["--top_k", 4]):
        lmcourse("train", *TINY, "--steps", 4, "--eval_interval", 2, "--rho", 1, *flags)
    output = lmcourse("plot", "runs/1", "runs/2", "runs/3")
    assert Path("comparison.png").read_bytes().startswith(b"\x89PNG")
    assert "top_k=2\n  runs/1 (seed 0)" in output and "do not compare" not in output

    runs = [RunCurve.of(n, stored("run", n)["settings"], stored("telemetry", n)) for n in (1, 2, 3)]
    assert [[run.name for run in group] for group in arms(runs).values()] == [[1, 2], [3]]
    two_more_experts = 3 * 2 * (2 * 2 * 32 * 96) * 16 * 16  # in a step of 16 windows of 16
    gaps = [more - fewer for more, fewer in zip(runs[2].flops, runs[0].flops, strict=True)]
    assert gaps == [2 * two_more_experts, 4 * two_more_experts]

    lmcourse("train", *TINY, "--steps", 2, "--dataset", "text.txt")
    assert "do not compare" in lmcourse("plot", "runs/1", "runs/4")
    assert "not the folder of a run" in lmcourse("plot", "runs/1", "runs/9", ok=False)
