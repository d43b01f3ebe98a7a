import json
import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from course_lib.commands import main
from course_lib.training.learner import Learner
from course_lib.training.long_runs import checkpoints
from course_lib.training.long_runs.checkpoints import read_checkpoint, trained_model
from course_lib.training.long_runs.devices import choose_device
from support import BIN, run

TINY = [
    *("--preset", "small", "--width", 16, "--n_layers", 2, "--context", 8, "--batch", 4),
    *("--gen_tokens", 5, "--eval_tokens", 200, "--budget_rate", 0.5, "--precision", "fp32"),
    *("--device", "cpu"),
]


@pytest.fixture
def lmcourse(in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(in_process, main)


def weights(folder):
    return torch.load(folder / "checkpoint_final.pt", weights_only=True)["model_state_dict"]


def telemetry(folder):
    return json.loads((folder / "telemetry.json").read_text())


def test_train_sample_and_plot(lmcourse, tmp_path):
    output = lmcourse("train", *TINY, "--steps", 60, "--save_interval", 25, "--log_interval", 20)
    assert all(part in output for part in ("held-out perplexity", "expert 7", "###", "60/60"))
    folder = tmp_path / "runs" / "1"
    saved = {path.stem for path in folder.glob("*.pt")}
    assert saved == {"checkpoint_25", "checkpoint_50", "checkpoint_final", "checkpoint_best"}
    rows = telemetry(folder)
    assert rows[-1].keys() >= {
        *("step", "total_loss", "lm_loss", "balance_loss", "z_loss", "lr", "expert_counts"),
        *("null_ratio", "gate_weights", "zero_compute_ratio", "perplexity", "generated_text"),
    }
    assert rows[-1]["perplexity"] < rows[0]["perplexity"] / 2
    assert (
        trained_model(read_checkpoint(folder / "checkpoint_25.pt")).model.config.router
        == "threshold"
    )
    greedy = lmcourse("sample", "--prompt", "The ", "--tokens", 20, "--temperature", 0)
    text, source = greedy[:25], greedy[25:]
    assert text.startswith("The ") and source.startswith("From runs/1/checkpoint_best.pt")
    lmcourse("plot")
    assert (folder / "run.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_never_overwrites_another(lmcourse, tmp_path):
    for _ in range(2):
        lmcourse("train", *TINY, "--steps", 2)
    first = tmp_path / "runs" / "1"
    before = (first / "checkpoint_final.pt").read_bytes()
    assert (tmp_path / "runs" / "2" / "checkpoint_final.pt").exists()
    assert "already holds a run" in lmcourse("train", *TINY, "--output_dir", first, ok=False)
    assert "cannot change" in lmcourse("train", "--resume", "--rho", 0.25, ok=False)
    assert (first / "checkpoint_final.pt").read_bytes() == before


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (None, [], "no file or folder"),
        (b"", [], "empty"),
        (b"\xef\xbb\xbf\r\n", [], "empty"),
        (b"short", [], "too short"),
        (b"caf\xe9 " * 100, [], "not UTF-8"),
        ("words ".encode("utf-16-le") * 100, [], "NUL"),
        (b"words " * 100, ["--rho", 0], "rho"),
        (b"words " * 100, ["--rho", 1.5], "rho"),
        (b"words " * 100, ["--rho", 1e-9], "--rho"),
        (b"words " * 100, ["--rho", 1e-320], "--rho"),
        (b"words " * 100, ["--batch", 10**9], "--batch"),
        (b"words " * 100, ["--batch", 2**62], "--batch"),
        (b"words " * 100, ["--n_layers", 10**9], "GB of memory"),
        (b"words " * 100, ["--top_k", 9], "top_k"),
        (b"words " * 100, ["--lr", "nan"], "lr"),
        (b"words " * 100, ["--steps", 0], "steps"),
        (b"words " * 100, ["--n_heads", 5], "heads"),
        (b"words " * 100, ["--eval_interval", 0], "eval_interval"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_training(lmcourse, tmp_path, content, flags, cause):
    if content is not None:
        (tmp_path / "text.txt").write_bytes(content)
    assert cause in lmcourse("train", *TINY, "--dataset", "text.txt", *flags, ok=False)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_resumed_run_ends_on_the_same_weights(lmcourse, tmp_path, blow):
    flags = [*TINY, "--steps", 150, "--save_interval", 20]
    lmcourse("train", *flags, "--output_dir", "whole")
    command = [BIN / "lmcourse", "train", *map(str, flags), "--output_dir", "broken"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not Path("broken/checkpoint_20.pt").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(blow)
    assert process.wait() != 0
    assert not Path("broken/checkpoint_final.pt").exists()

    lmcourse("train", "--resume", "--output_dir", "broken")
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    torch.testing.assert_close(weights(broken), weights(whole), rtol=0, atol=0)
    assert telemetry(broken) == telemetry(whole)


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(lmcourse, tmp_path, monkeypatch):
    sound = Learner.launch

    def step(learner, number, x, y):
        if number == 8:
            learner.model.final_norm.weight.data[0] = torch.nan
        return sound(learner, number, x, y)

    monkeypatch.setattr(Learner, "launch", step)
    output = lmcourse("train", *TINY, "--steps", 20, "--save_interval", 5, ok=False)
    assert "step 8" in output and "checkpoint_5.pt" in output
    kept = {path.name: read_checkpoint(path) for path in tmp_path.glob("runs/1/*.pt")}
    assert kept.keys() == {"checkpoint_5.pt", "checkpoint_best.pt"}
    assert all(w.isfinite().all() for c in kept.values() for w in c["model_state_dict"].values())
    assert len(telemetry(tmp_path / "runs" / "1")) == 7


@pytest.fixture
def finished(lmcourse, tmp_path):
    lmcourse("train", *TINY, "--steps", 6, "--save_interval", 3)
    return tmp_path / "runs" / "1"


def test_a_kill_during_the_last_save_still_leads_to_the_final_checkpoint(lmcourse, finished):
    expected = weights(finished)
    (finished / "checkpoint_final.pt").unlink()  # checkpoint_6.pt is written just before it
    lmcourse("train", "--resume")
    torch.testing.assert_close(weights(finished), expected, rtol=0, atol=0)


def cut_short(content):
    return content[: len(content) // 2]


def one_weight_changed(content):
    place = content.index(b"/data/0") + 200
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize("damage", [cut_short, one_weight_changed, lambda _: b""])
def test_a_damaged_checkpoint_leads_to_the_good_one_beside_it(lmcourse, finished, damage):
    expected = weights(finished)
    for path in (finished / f"checkpoint_{label}.pt" for label in ("final", 6, "best")):
        path.write_bytes(damage(path.read_bytes()))
    for command in (["sample", "--tokens", 3], ["train", "--resume"]):
        assert "The last good one is runs/1/checkpoint_3.pt" in lmcourse(*command)
    torch.testing.assert_close(weights(finished), expected, rtol=0, atol=0)

    for path in finished.glob("*.pt"):
        path.write_bytes(damage(path.read_bytes()))
    assert "Every checkpoint" in lmcourse("train", "--resume", ok=False)


def test_a_newer_releases_run_is_refused_not_taken_for_damaged(lmcourse, finished, monkeypatch):
    monkeypatch.setattr(checkpoints, "FORMAT_VERSION", 1)
    assert "newer release" in lmcourse("sample", ok=False)
    assert "run.json was written by a newer" in lmcourse("train", "--resume", ok=False)


def test_a_failed_write_gets_one_line_and_the_run_can_go_on(lmcourse, finished):
    for label in ("final", 6):
        (finished / f"checkpoint_{label}.pt").unlink()
    # The output goes to a pipe, which the limit on a file's size does not touch.
    done = subprocess.run(
        [BIN / "lmcourse", "train", "--resume"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "File too large. The last good checkpoint is" in done.stderr.splitlines()[-1]
    assert "Finished" in lmcourse("train", "--resume")


def test_two_processes_match_one_also_with_an_idle_expert(lmcourse, tmp_path):
    flags = [*TINY, "--steps", 6, "--n_experts", 32, "--top_k", 2, "--warmup_steps", 0]
    lmcourse("train", *flags, "--output_dir", "one")
    launch = ["--nproc_per_node", 2, "--rdzv_backend", "c10d", "--rdzv_endpoint", "127.0.0.1:0"]
    launch += ["--local_addr", "127.0.0.1", "-m", "course_lib", "train"]
    run("torchrun", *launch, *flags, "--output_dir", "two", cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")
    for a, b in zip(telemetry(tmp_path / "one"), telemetry(tmp_path / "two"), strict=True):
        assert a["per_layer_expert_counts"] == b["per_layer_expert_counts"]
        assert 0 in a["per_layer_expert_counts"][0]
        assert a["balance_loss"] == pytest.approx(b["balance_loss"], rel=1e-5)
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-4, rtol=0
    )


def test_torchrun_on_a_mac_takes_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    assert choose_device("auto").type == "mps"
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "1")
    assert choose_device("auto").type == "cpu"


class Config:
    """Pickles as the stand-alone script's class of this name does."""

    __module__ = "__main__"


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").absolute(),)


def test_the_scripts_checkpoints_open_and_no_pickled_code_runs(lmcourse, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Config", Config, raising=False)
    monkeypatch.setattr(checkpoints, "gpt2_tokenizer", lambda: None)
    config = Config()
    vars(config).update(vocab_size=9, d_model=4, n_heads=2, n_layers=1, seq_len=8, top_k=1)
    vars(config).update(n_real_experts=8, expert_hidden=3, shared_expert_hidden=5, rho=0.8)
    shapes = {f"attn.w{name}": (4, 4) for name in "qkvo"} | {"attn_norm": (4,), "moe_norm": (4,)}
    shapes |= {"moe.router": (9, 4), "moe.shared_expert.w1": (5, 4), "moe.shared_expert.w2": (4, 5)}
    for expert in range(8):
        shapes |= {f"moe.experts.{expert}.w1": (3, 4), f"moe.experts.{expert}.w2": (4, 3)}
    torch.manual_seed(0)
    w = {name: torch.randn(shape) for name, shape in shapes.items()}
    w["moe.router"][-1] = 0
    embedding, final_norm = torch.randn(9, 4), torch.randn(4)
    state = {f"blocks.0.{name}.weight": tensor for name, tensor in w.items()}
    state |= {
        "tok_emb.weight": embedding,
        "lm_head.weight": embedding,
        "final_norm.weight": final_norm,
    }
    torch.save({"step": 3, "config": config, "model_state_dict": state}, "old.pt")
    model = trained_model(read_checkpoint(tmp_path / "old.pt")).model
    assert model.config.rho == 8 / 9  # the script truncated M to 1
    joined = torch.cat([w["attn.wq"], w["attn.wk"], w["attn.wv"]])
    assert torch.equal(model.blocks[0].attention.to_qkv.weight, joined)

    # A lone token attends to itself, and its one expert has a gate of 1.
    x = embedding[2] + w["attn.wo"] @ w["attn.wv"] @ F.rms_norm(
        embedding[2], [4], w["attn_norm"], 1e-6
    )
    normed = F.rms_norm(x, [4], w["moe_norm"], 1e-6)
    for expert in ("shared_expert", f"experts.{(w['moe.router'] @ normed).argmax()}"):
        x = x + w[f"moe.{expert}.w2"] @ F.gelu(w[f"moe.{expert}.w1"] @ normed, approximate="tanh")
    expected = embedding @ F.rms_norm(x, [4], final_norm, 1e-6)
    torch.testing.assert_close(model(torch.tensor([[2]]))[0, 0], expected)

    torch.save({"config": Trap()}, "trap.pt")
    assert "never run" in lmcourse("sample", "trap.pt", ok=False)
    assert not (tmp_path / "sprung").exists()
