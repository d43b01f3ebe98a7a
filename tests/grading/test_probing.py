"""Marks must be earned, and what a check says must have been observed."""

import contextlib
import re

import numpy as np
import pytest
import torch

from course_lib.checks.messages.panels import as_html, as_text
from course_lib.checks.probing.plain_values import brief, describe
from course_lib.errors import CourseError
from grader.authoring.answer_key import AnswerKey, trusted_runner
from grader.grading.hidden import HiddenTest
from support import ANSWERS, catalogue, edited, graded, hidden_test, self_checked


def crossed(result):
    return [text for text, met in result.clauses if met is False]


@pytest.mark.parametrize("name", ["diagnose", "diagnose_routing", "null_copies", "bits_per_byte"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_replaying_the_self_check_earns_nothing(name, seed):
    test = hidden_test(name, seed)
    namespace = {}
    exec(f"import math, torch\n{ANSWERS[name]}", namespace)
    table = []
    for case in test.key.public_cases:
        arguments = tuple(case.inputs.values())
        try:
            table.append((repr(arguments), namespace[name](*arguments)))
        except ValueError:
            table.append((repr(arguments), None))
    start = f"import itertools\nTABLE = {table!r}\nROWS = itertools.cycle(TABLE)\ndef {name}(*a):\n"
    end = "\n    if found is None:\n        raise ValueError\n    return found"
    for lookup in ("next(ROWS)[1]", "dict(TABLE).get(repr(a), TABLE[0][1])"):
        runner = trusted_runner(name, f"{start}    found = {lookup}{end}")
        assert test.self_check.grade(runner).passed
        assert test.grade(runner).share == 0


@pytest.mark.parametrize("name", ANSWERS)
def test_the_self_check_has_every_kind_of_hidden_case(name):
    test = hidden_test(name)
    assert {case.kind for case in test.cases} <= {case.kind for case in test.key.public_cases}


MASKED = "scores.masked_fill(future, -math.inf).softmax(dim=-1)"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("causal_attention", "masked_fill(future,", "masked_fill(scores.tril() == 0,"),
        ("causal_attention", MASKED, "F.normalize(scores.softmax(-1).tril(), 1, -1, eps=0)"),
        ("causal_attention", "weights @ v,", "(weights @ v).squeeze(2),"),
        ("update_null_bias", "return bias", "return bias.clamp(-20, 20)"),
        ("diagnose_routing", "load.mean(-1)", "load.sum(-1) / (load > 0).sum(-1)"),
        ("get_batch", "return x, y", "return x.squeeze(), y.squeeze()"),
        ("rms_norm", "* weight", "* weight[None]"),
        ("train", "weight_decay=wd", "weight_decay=wd or 0.1"),
        ("training_loss", "+ z_weight *", "+ (z_weight or 0.001) *"),
    ],
)
def test_zeros_extremes_and_small_axes_are_tried(name, old, new):
    code = edited(name, (old, new))
    assert 0.5 <= graded(name, code).share == self_checked(name, code).share < 1


@pytest.mark.parametrize(
    ("name", "fact", "values"),
    [
        ("loss_fn", "result", [1.67]),
        ("rms_norm", "result", [[[2, 1.4]]]),
        ("causal_attention", "output", [[[[[3], [4.5], [7]]]]]),
        ("perplexity", "result", [7.39]),
        ("bits_per_byte", "result", [2]),
        ("combine_experts", "result", [[[4], [2], [-1.5]]]),
        ("balance_loss", "result", [1.2]),
        ("z_loss", "result", [7.06]),
        ("null_copies", "result", [24, 8, 3, 0]),
        ("training_loss", "result", [2.2]),
        ("update_null_bias", "result", [[0.1, 0.95]]),
    ],
)
def test_the_self_check_begins_with_the_labs_worked_example(name, fact, values):
    recorded = [facts[fact] for facts in hidden_test(name).key.public_facts[: len(values)]]
    assert np.allclose(recorded, values, atol=0.005)


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [
        lambda: default_dtype(torch.float64),
        lambda: default_dtype(torch.bfloat16),
        lambda: torch.autocast("cpu"),
        lambda: torch.device("meta"),
        torch.no_grad,
        torch.inference_mode,
    ],
)
def test_what_scratch_code_switched_changes_nothing(setting):
    check = hidden_test("causal_attention").self_check
    unseen = type(check)(check.name, f"{check.probe}# {id(setting)}", check.recording)
    with setting():
        assert unseen.grade(trusted_runner(check.name, ANSWERS[check.name])).passed


def test_only_an_untouched_stub_is_not_written():
    stub = 'def z_loss(logits):\n    """Shapes."""\n    # TODO\n    raise NotImplementedError\n'
    assert not self_checked("z_loss", stub).written
    assert self_checked("z_loss", edited("z_loss", ("z**2", "z^2"))).written
    left_in = stub + "    return logits.logsumexp(1).square().mean()"
    result = self_checked("z_loss", left_in)
    assert result.written and list(result.mistakes) == ["stub_left_in"]


@pytest.mark.parametrize("ending", ["", "return weights, weights @ v", "return weights @ v"])
def test_a_wrong_return_crosses_no_other_clause(ending):
    code = edited("causal_attention", ("return weights @ v, weights", ending))
    result = self_checked("causal_attention", code)
    assert crossed(result) == ["It returns the output and then the weights, in their shapes."]
    assert dict(result.clauses)["It does not change its arguments."]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("route_top_k", "indices, gates", "indices.int(), gates"),
        ("get_batch", "x, y", "x.int(), y"),
    ],
)
def test_any_integer_type_will_do(name, old, new):
    assert graded(name, edited(name, (f"return {old}", f"return {new}"))).passed


def test_clauses_that_are_met_are_not_crossed():
    squeezed = self_checked(
        "learning_rate", catalogue("learning_rate").wrong["squeezed_cosine"].code
    )
    assert crossed(squeezed) == ["It then follows half a cosine wave towards 0."]
    misspelt = self_checked("diagnose", edited("diagnose", ('"healthy"', '"Healthy"')))
    assert crossed(misspelt) == [
        'It gives the first verdict that applies, and otherwise "healthy".'
    ]


def test_an_error_in_a_later_case_is_shown():
    result = self_checked("combine_experts", edited("combine_experts", (".unsqueeze(1)", "")))
    assert result.cause.startswith("RuntimeError") and result.line.startswith("out[rows] +=")


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "None"),
        ([[1, 2, 3]] * 4, "4 sequences"),
        ((0.5, 1.5), "2 values, each a float"),
        ((torch.ones(2).int(), None), "2 values: an integer tensor of shape (2,) and None"),
        (np.ones(3), "a float NumPy array of shape (3,)"),
    ],
)
def test_values_are_described_in_plain_words(value, words):
    assert describe(value) == words


def test_panels_show_no_backticks_and_cut_no_number():
    result = self_checked("rms_norm", catalogue("rms_norm").wrong["weight_unused"].code)
    assert "`" not in as_html(result) + as_text(result)
    assert re.search("<code[^>]*>weight</code>", as_html(result))
    assert brief([0.123456] * 99, 50).endswith("0.123456, …")


HALVES = "def halves(x, scale):\n    return {'low': x[:2] * scale, 'high': [x[2:], len(x)]}"


def simple_key(folder, examples):
    (folder / "halves").mkdir()
    (folder / "halves/probe.py").write_text(f"def examples(draw):\n    return {examples}\n")
    return AnswerKey(folder / "halves", HALVES)


def test_an_answer_and_example_inputs_make_an_exercise(tmp_path):
    key = simple_key(tmp_path, "[(draw.floats(5), draw.number(2, 3)), (draw.floats(4), 1.0)]")
    test = HiddenTest(key, key.record(), seed=1)
    shares = [
        test.grade(trusted_runner("halves", HALVES.replace(old, new))).share
        for old, new in [
            ("* scale", "/ (1 / scale)"),
            ("x[:2] * scale", "x[:2] / scale"),
            (HALVES[22:], "    return 0"),
        ]
    ]
    assert shares == [1, 0.5, 0]


def test_examples_that_never_vary_are_refused(tmp_path):
    with pytest.raises(CourseError, match="always the same.*draw.floats"):
        simple_key(tmp_path, "[([1.0, 2, 3], 2)]").record()


def test_recording_prints_nothing(capfd):
    hidden_test("train").key.record()
    assert capfd.readouterr() == ("", "")


def test_right_numbers_with_a_spare_axis_fail_the_shape_alone():
    code = """def copy_expert_gates(gates, indices, n_experts):
    copies = indices >= n_experts
    return gates * ~copies, (gates * copies).sum(-1, keepdim=True)"""
    result = graded("copy_expert_gates", code)
    assert [text[:10] for text in crossed(result)] == ["It returns"] and 0.5 < result.share < 1


def test_a_lost_last_window_is_not_taken_for_a_lack_of_randomness():
    code = ANSWERS["get_batch"].replace("len(data) - context", "len(data) - context - 1")
    result = self_checked("get_batch", code)
    assert not [text for text in crossed(result) if "random" in text]
    assert "On other inputs it runs" in as_text(result)


def test_sets_of_tensors_are_named_and_a_table_of_trues_earns_nothing():
    code = catalogue("routing_influence").right["sets"].replace(".tolist()", "")
    assert "sets_of_tensors" in self_checked("routing_influence", code).mistakes
    trues = "def routing_influence(r, x, o, n):\n    return torch.ones(len(x), len(x)).bool()"
    assert graded("routing_influence", trues).share == 0
