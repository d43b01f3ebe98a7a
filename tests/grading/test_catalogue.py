"""The catalogue under one seed. benchmarks/grader_accuracy.py does twenty, and the mutants."""

import inspect

import pytest
import torch

from course_lib.checks.judging.judge import ON_TRUST
from course_lib.checks.messages.panels import as_html
from support import ANSWERS, catalogue, function_of, graded, hidden_test, self_checked

ONE_LINERS = {"bits_per_byte", "update_null_bias"}


@pytest.fixture(scope="module", params=ANSWERS)
def hidden(request):
    return hidden_test(request.param)


def test_right_answers_get_full_marks(hidden):
    assert len(hidden.key.catalogue.right) >= (3 if hidden.name in ONE_LINERS else 4)
    for style, code in hidden.key.catalogue.right.items():
        assert graded(hidden.name, code).passed, style  # which includes the self-check's cases


def test_wrong_answers_lose_points_and_are_named(hidden):
    assert len(hidden.key.catalogue.wrong) >= (6 if hidden.name in ONE_LINERS else 8)
    for id, entry in hidden.key.catalogue.wrong.items():
        result = graded(hidden.name, entry.code)  # its diagnosis is the self-check's
        assert result.share < 1 and list(result.mistakes) == [id]


@pytest.mark.parametrize(
    "value",
    ["None", "1.0", "'healthy'", "{}", "(0.0, 0.0)", "{}.sum() * 0 + 1"]
    + ["type('Any', (), dict(__eq__=lambda *_: True))()"],
)
def test_a_constant_or_an_argument_earns_nothing(hidden, value):
    arguments = inspect.signature(function_of(hidden.name)).parameters
    code = f"def {hidden.name}({', '.join(f'{a}=None' for a in arguments)}):\n    return "
    assert graded(hidden.name, code + value.format(next(iter(arguments)))).share == 0


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("get_batch", "return torch.zeros(2, a[1], a[2]).long().unbind()"),
        ("route_top_k", "return torch.zeros(len(a[0]), a[1]).long(), torch.ones(len(a[0]), a[1])"),
        ("expand_logits", "return torch.zeros(len(a[0]), a[0].shape[1] - 1 + a[1])"),
        ("causal_attention", "return a[2] * 0, a[0] @ a[1].mT * 0"),
        ("train", "return [(0, 1.0, 1.0), (a[3], 1.0, 1.0)]"),
    ],
)
def test_the_right_shape_alone_earns_nothing(name, body):
    hidden = hidden_test(name)
    assert graded(hidden.name, f"def {name}(*a, **k):\n    {body}").share == 0


def test_a_missed_last_window_costs_a_little():
    code = catalogue("get_batch").wrong["last_window_missed"].code
    assert graded("get_batch", code).share == 0.75


def test_an_unknown_slip_gets_a_counterexample_and_no_guess():
    code = "def z_loss(x):\n    return x.sin().cos().tanh().max()"
    result = self_checked("z_loss", code)
    assert not result.mistakes
    assert torch.tensor(result.counterexample.expected).numel() <= 30
    assert "<i>expected</i>" in as_html(result) and "<i>yours</i>" in as_html(result)


def test_a_wrong_formula_is_not_also_charged_for_its_gradients():
    code = catalogue("causal_attention").wrong["scaled_by_d"].code
    clauses = dict(self_checked("causal_attention", code).clauses)
    assert clauses[f"The right gradients reach q, k and v. {ON_TRUST}"]
    assert not clauses["The last position's weights are the softmax of q·k / √d."]
