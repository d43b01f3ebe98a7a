"""Lab 7 with the real weights and without them, and how its checks find the wrong part."""

import hashlib
import os
from dataclasses import replace

import pytest
import torch
import transformers
from nbformat.v4 import new_code_cell

from course_lib.checks.probing import Draw
from course_lib.checks.probing.gpt2_checkpoints import model_weights
from course_lib.errors import CourseError
from course_lib.models import pretrained
from course_lib.models.pretrained import Pretrained
from grader.authoring.answer_key import trusted_runner
from grader.authoring.labs import read_notebook
from running_labs import outputs_of, require_no_secret_on_its_page, text_of
from support import (
    ANSWERS,
    ROOT,
    catalogue,
    cell,
    edited,
    graded,
    hidden_test,
    notebook,
    wrong,
)

CLAIMS = """
assert (own - theirs).abs().max() < 1e-3 and in_model == parameters == 81_912_576
prompt = text[0].tolist()
assert prompt + write(prompt, 0, 1) == real.reference.generate(text, max_new_tokens=30)[0].tolist()
tokens = torch.tensor([real.tokenizer.encode("The robot Velmarox fell, so we lifted Velmarox")])
heads = real.reference(tokens, output_attentions=True).attentions
assert heads[2][0, 11].diagonal(-1)[1:].min() > 0.9 and heads[3][0, 10, 10, 3] > 0.9
assert heads[4][0, 1, :, 0].mean() > 0.9
"""
ALL_IN_ONE = catalogue("GPT2").right["all_in_one"]


@pytest.mark.slow
def test_the_solution_runs_on_the_real_weights(tmp_path):
    if missing := Pretrained("distilgpt2").missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    content = read_notebook(ROOT / "solutions" / "lab7" / "lab7.ipynb")
    content.cells.append(new_code_cell(CLAIMS))
    outputs = outputs_of(content, tmp_path)
    text = text_of(outputs)
    assert "lab7: 7 of 7 exercises pass." in text and "your cache hold 7,372,800" in text
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 6
    require_no_secret_on_its_page(content)
    assert not [output for output in outputs if output.get("name") == "stderr"]


def test_a_damaged_file_is_fetched_again_and_a_wrong_one_is_not_used(tmp_path, monkeypatch):
    release = replace(pretrained.RELEASES["gpt2"], sha256=hashlib.sha256(b"whole").hexdigest())
    path, served = tmp_path / "gpt2" / "model.safetensors", [b"whole", b"other"]
    monkeypatch.setenv("LMCOURSE_CACHE", str(tmp_path))
    monkeypatch.setitem(pretrained.RELEASES, "gpt2", release)
    monkeypatch.setattr(pretrained, "gpt2_tokenizer", object)
    monkeypatch.setattr(
        pretrained, "hf_hub_download", lambda *_, **__: path.write_bytes(served.pop(0))
    )
    path.parent.mkdir()
    path.write_bytes(b"who")
    assert Pretrained("gpt2").is_here() and Pretrained("gpt2").is_here() and len(served) == 1
    path.write_bytes(b"who")
    assert "does not have the expected SHA-256 sum" in Pretrained("gpt2").missing
    with pytest.raises(CourseError, match="Choose from distilgpt2, gpt2"):
        Pretrained("gpt-2")


def test_the_random_checkpoints_have_the_real_layout():
    weights, tokens = model_weights(Draw(5), 11, 9, 8, 2), torch.tensor([[3, 1, 4, 1, 5]])
    sizes = {"vocab_size": 11, "n_positions": 9, "n_embd": 8, "n_head": 2, "n_layer": 2}
    reference = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    reference.transformer.load_state_dict(weights)
    model = hidden_test("GPT2").key.runner(ANSWERS["GPT2"])(lambda kind, _: kind(*sizes.values()))
    model.load(weights)
    torch.testing.assert_close(model(tokens), reference(tokens).logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('self.p["wte/weight"])', 'self.p["wte/weight"]).tanh()', "The head is wrong"),
        ("F.layer_norm", "(lambda x, _, w, b: F.rms_norm(x, w.shape, w) + b)", "last norm"),
        ('[start : cache["n"]]', '[start : cache["n"]].flip(1)', "The embeddings are wrong"),
        ("k, v, mask)", "k, v, mask, scale=0.3)", "Attention is wrong"),
        ('approximate="tanh"', "", "The MLP is wrong"),
        ('h + "ln_2"', 'h + "ln_1"', "A norm in the block is wrong"),
        ("(self.n_layers))", "(self.n_layers)[::-1])", "not with several"),
    ],
)
def test_a_model_in_one_piece_is_told_its_wrong_part(old, new, said):
    assert old in ALL_IN_ONE
    result = graded("GPT2", ALL_IN_ONE.replace(old, new))
    parts = [text for id, text in result.mistakes.items() if id.startswith("part:")]
    assert not result.passed and len(parts) == 1 and said in parts[0]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (".T)", " * 2)", "One shape is the transpose of the other"),
        ("    @torch.no_grad()\n", "", "only works under `torch.no_grad()`"),
        ("bias.copy_(", "bias = (", "a plain tensor in a parameter's place"),
        ('"c_proj.bias"', '"proj.bias"', "is a dict with the keys 'c_attn.weight'"),
    ],
)
def test_an_error_in_load_is_explained(old, new, said):
    assert said in graded("SelfAttention", edited("SelfAttention", (old, new))).diagnoses[0].text


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("GPT2Block", "SelfAttention(width, n_heads)", "SelfAttention(n_heads, width)"),
        ("GPT2Block", "MLP(width)", "MLP(dim=width)"),
        ("GPT2Block", "self.ln_2(x))", "self.ln_2(x), cache)"),
        ("GPT2", "GPT2Block(width, n_heads)", "GPT2Block(n_heads, width)"),
        ("GPT2", "GPT2Block(width, n_heads)", "GPT2Block(width, n_layers)"),
    ],
)
def test_the_toys_forgive_no_wrong_call(name, old, new):
    assert not graded(name, edited(name, (old, new))).passed


def test_an_unwritten_part_is_not_blamed_for_a_later_error():
    stub = cell(notebook("lab7"), "SelfAttention").source
    code = edited("GPT2Block", ('"attn."', '"attn"'))
    result = hidden_test("GPT2Block").grade(
        trusted_runner("GPT2Block", code, [stub, ANSWERS["MLP"]])
    )
    assert [diagnosis.line for diagnosis in result.diagnoses] == [result.line]
    assert '"attn"' in result.line


@pytest.mark.parametrize(
    "attention",
    [
        wrong("SelfAttention", "no_mask"),
        wrong("SelfAttention", "cache_never_filled"),
        ANSWERS["SelfAttention"].replace("stored.t()", "stored"),
        "",
    ],
    ids=["wrong", "wrong cache", "raises", "missing"],
)
@pytest.mark.parametrize(
    ("name", "mistake"), [("GPT2Block", "parallel"), ("GPT2", "positions_restart")]
)
def test_a_fault_in_attention_costs_nothing_later_and_hides_nothing(attention, name, mistake):
    def result(code):
        earlier = [attention, ANSWERS["MLP"], ANSWERS["GPT2Block"]]
        return hidden_test(name).grade(trusted_runner(name, code, earlier))

    assert result(ANSWERS[name]).passed
    alone, both = graded(name, wrong(name, mistake)), result(wrong(name, mistake))
    assert (both.share, both.mistakes) == (alone.share, alone.mistakes)
