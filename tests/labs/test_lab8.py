"""Lab 8 with the real weights and without them, and the parts that it is given."""

import os
from types import SimpleNamespace

import pytest
import torch
import transformers
from nbformat.v4 import new_code_cell

from course_lib.data.characters import CharTokenizer
from course_lib.data.three_texts import draw_windows, three_texts
from course_lib.errors import CourseError
from course_lib.models.pretrained import Pretrained
from course_lib.models.swappable import SwappableGPT2
from course_lib.training.conversion import CalibratedLayer, calibrate, fit_router, group_neurons
from course_lib.training.side_by_side import KEPT_RUNS
from running_labs import outputs_of, require_no_secret_on_its_page, text_of
from support import edited, graded, solved, wrong

# benchmarks/sparse_gpt2.py runs the full sizes.
SMALLER = {
    "n_calibration=32, n_held_out=12": "n_calibration=8, n_held_out=2",
    "(0.25, 0.5, 0.75)": "(0.5,)",
    "(0.125, 0.25, 0.5, 1)": "(0, 0, 0.5, 0)",
    "(1, 128, 1024)": "(1, 128)",
    "[:1024]": "[:128]",
    "held_out[:, :3]": "held_out[:1, :1]",
    "repeats=7, warm_up=1": "repeats=1, warm_up=0",
    "repeats=3, warm_up=1": "repeats=1, warm_up=0",
}
CLAIMS = """
assert gap.abs().max() < 1e-4 and all_on_gap < 1e-3
assert abs(realised - 0.5) < 0.05 and abs(top_k.shares.mean() - realised) < 0.001
assert (control.shares.mean(1) - null.shares.mean(1)).abs().max() < 0.001
assert dense_scores.loss < null.loss < top_k.loss + 0.03
assert top_k.loss + 0.5 < min(curves["random"][0].loss, zeros.loss)
model = sparse_gpt2(null_rule, 0.5)
written, shares = model.write(sentence[:5], 6, seed=0)
assert (model.read(torch.tensor([written]))[1][0] - shares).abs().max() < 0.02
"""


@pytest.mark.slow
def test_the_solution_runs_on_the_real_weights(tmp_path):
    if missing := Pretrained("distilgpt2").missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    content = solved("lab8")
    for old, new in SMALLER.items():
        (cell,) = (c for c in content.cells if c.cell_type == "code" and old in c.source)
        cell.source = cell.source.replace(old, new)
    content.cells.append(new_code_cell(CLAIMS))
    outputs = outputs_of(content, tmp_path)
    text = text_of(outputs)
    assert "lab8: 7 of 7 exercises pass." in text and text.count("Calibrating") == 1
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 8
    require_no_secret_on_its_page(content)
    assert not [output for output in outputs if output.get("name") == "stderr"]


@pytest.fixture
def tiny():
    """It stands for `Pretrained`."""
    sizes = {"vocab_size": 11, "n_positions": 9, "n_embd": 4, "n_head": 2, "n_layer": 2}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    return SimpleNamespace(reference=model, end_token=10, release=SimpleNamespace(sha256="a"))


def test_a_copy_is_the_original_after_an_end_token_and_a_swap_leaves_the_original_alone(tiny):
    copy, tokens = SwappableGPT2(tiny), torch.tensor([[10, 3, 1, 4], [10, 1, 5, 9]])
    expected = tiny.reference(tokens).logits[:, 1:]
    torch.testing.assert_close(copy.logits(tokens[:, 1:]), expected)
    copy.blocks[0].mlp = torch.nn.Identity()
    assert not torch.allclose(copy.logits(tokens[:, 1:]), expected)
    assert tiny.reference(tokens).logits[:, 1:].equal(expected)
    assert copy.model.lm_head.weight is tiny.reference.lm_head.weight


def test_a_calibration_is_kept_until_its_code_text_or_weights_change(
    tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    notebook = {"torch": torch, "CalibratedLayer": CalibratedLayer, "__name__": "__main__"}
    windows = torch.tensor([[[1, 2, 3]]])

    def is_made_again(helper="def means(x): return x.mean(0)"):
        exec(helper, notebook)
        layer = "CalibratedLayer(x[0], means(x), torch.nn.Sequential(torch.nn.GELU()), x)"
        exec(f"def one(mlp, x): return {layer}", notebook)
        assert len(calibrate(tiny, windows, notebook["one"])) == 2
        return "Calibrating" in capsys.readouterr().out

    assert is_made_again() and not is_made_again("def means(x): return x.mean(0)  # a comment")
    assert is_made_again("def means(x): return x.sum(0)") and not is_made_again()
    windows[0, 0, 0] = 5
    assert is_made_again()
    tiny.release.sha256 = "b"
    assert is_made_again()
    for path in KEPT_RUNS.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert is_made_again() and not is_made_again()


def test_neurons_that_stray_together_are_grouped_together():
    generator = torch.Generator().manual_seed(0)
    family = torch.tensor([0, 1, 1, 0, 1, 0, 0, 1])
    is_active = (torch.arange(400)[:, None] % 2) == family
    group = group_neurons(5 + torch.randn(400, 8, generator=generator) * is_active, 2, seed=0)
    assert group.equal(family) or group.equal(1 - family)


def test_the_router_learns_the_logarithm_whatever_the_scale_of_its_inputs():
    plain = torch.randn(2000, 2, generator=torch.Generator().manual_seed(0)).clamp(-2, 2)
    x = plain * torch.tensor([0.01, 30]) + torch.tensor([1.0, -100])
    errors = fit_router(x, plain.exp(), seed=0)(x) - plain
    assert errors.std() < 0.1


def test_held_out_windows_are_never_calibration_windows():
    tokenizer = CharTokenizer("".join(three_texts()))
    calibration, held_out = draw_windows(tokenizer, 200, 100, seed=1)
    assert calibration.shape == (3, 200, 128) and held_out.shape == (3, 100, 128)
    assert not set(map(tuple, calibration[1].tolist())) & set(map(tuple, held_out[1].tolist()))
    with pytest.raises(CourseError, match="The verse has only"):
        draw_windows(tokenizer, 300, 100, seed=1)


def test_masking_keeps_half_and_the_exact_gelu_costs_a_quarter():
    assert graded("run_experts", wrong("run_experts", "masked")).share == 0.5
    for name in ("expert_means", "expert_contributions", "run_experts"):
        assert graded(name, edited(name, (', approximate="tanh"', ""))).share == 0.75
