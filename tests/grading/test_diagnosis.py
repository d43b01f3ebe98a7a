"""Mistakes that the catalogue lacks are located, described truly, and charged once."""

import copy
import linecache
import math

import pytest
import torch

from course_lib.checks.diagnosing.investigation import Investigate, ObserveRepaired
from course_lib.checks.messages.panels import as_text
from course_lib.checks.probing.tasks import Stopped
from grader.authoring.answer_key import AnswerKey, trusted_runner
from grader.grading.hidden import HiddenTest
from support import ANSWERS, catalogue, edited, graded, hidden_test, self_checked


def checked_alike(name, code):
    """The grader's result, which must be the self-check's too."""
    result = graded(name, code)
    assert as_text(result) == as_text(check := self_checked(name, code))
    assert result.share == check.share
    return result


def kernel(*cells):
    namespace = {"__name__": "__main__", "math": math, "torch": torch}
    for cell in cells:
        filename = f"<cell {hash(cell)}>"
        linecache.cache[filename] = len(cell), None, cell.splitlines(keepends=True), filename
        exec(compile(cell, filename, "exec"), namespace)
    return namespace


def live_check(name, namespace):
    return hidden_test(name).self_check.grade(lambda task: task(namespace[name], namespace))


@pytest.mark.parametrize(
    ("name", "old", "new", "id", "words"),
    [
        ("active_flops", "2 * (router", "6 * (router", "slip:number", "`6` in `6 * (router"),
        ("route_top_k", "logits, k, dim", "logits, 2, dim", "slip:fixed_number", "Line 2: `2` in"),
        ("diagnose_routing", "polarised", "polarized", "slip:string", "not the right string"),
        (
            "update_null_bias",
            "return bias",
            "return bias.clip(-9, 9)",
            "slip:extra_call",
            "`bias.clip",
        ),
        ("z_loss", "z**2", "z ^ 2", "slip:operator", "Line 3: `z ^ 2`"),
        ("z_loss", "return ", "", "slip:no_return", "never returns"),
        ("z_loss", "logsumexp", "logsumexpp", "slip:spelling", "misspelt"),
        ("combine_experts", "    return out", "        return out", "slip:indentation", "Line 6"),
        ("train", "lr=lr", "lr=wd", "slip:variable", "Line 4: `wd` in"),
    ],
)
def test_one_slip_is_located_and_keeps_half(name, old, new, id, words):
    result = checked_alike(name, edited(name, (old, new)))
    assert list(result.mistakes) == [id] and words in result.mistakes[id]
    assert 0.5 <= result.share < 1
    assert new.strip() in result.diagnoses[0].line or not new


WARM_UP = "learning rate during the warm-up, as a share of the peak"


def test_two_slips_are_both_named_and_each_costs_once():
    ahead = ("step / warmup_steps", "(step + 1) / (warmup_steps + 1)")
    squeezed = ("max(wave, 0.1)", "(0.1 + 0.9 * wave)")
    shares = [graded("learning_rate", edited("learning_rate", e)).share for e in (ahead, squeezed)]
    both = checked_alike("learning_rate", edited("learning_rate", ahead, squeezed))
    assert list(both.mistakes)[:2] == ["squeezed_cosine", f"symptom:{WARM_UP}"]
    assert shares == [0.6, 0.6] and both.share == 0.3


@pytest.mark.parametrize(
    ("name", "harmless", "defeating"),
    [
        ("causal_attention", "q_and_k_swapped", "no_mask"),
        ("apply_rope", "positions_from_one", "minus_missing"),
        ("combine_experts", "averaged", "every_token"),
        ("loss_fn", "summed", "detached"),
    ],
)
def test_a_slip_that_defeats_the_purpose_keeps_at_most_half(name, harmless, defeating):
    mistakes = catalogue(name).wrong
    assert graded(name, mistakes[harmless].code).share > 0.5
    result = graded(name, mistakes[defeating].code)
    assert result.share == 0.5 and "what the exercise is for" in result.credit


def test_the_stubs_raise_above_a_full_answer_is_all_that_is_said():
    result = checked_alike(
        "z_loss", edited("z_loss", ("    z =", "    raise NotImplementedError\n    z ="))
    )
    assert list(result.mistakes) == ["stub_left_in"] and result.share == 0.5


@pytest.mark.parametrize(
    ("name", "body", "id", "words"),
    [
        (
            "expand_logits",
            "copies = torch.stack([a[:, -1]] * b, 1)\n    return torch.cat([a[:, :-1], copies], 1)",
            "error:joining",
            "`[a[:, -1]] * b` is an empty sequence",
        ),
        (
            "update_null_bias",
            "return a + d * (c - b) + 0.37",
            "slip:extra_term",
            "`0.37` in",
        ),
        ("null_copies", "return a", "unused_argument", "`b` is never used"),
    ],
)
def test_what_no_edit_mends_is_still_described(name, body, id, words):
    arguments = "a, b, c, d" if name == "update_null_bias" else "a, b"
    assert words in self_checked(name, f"def {name}({arguments}):\n    {body}").mistakes[id]


def test_nan_is_traced_to_its_line_and_no_edit_is_blamed():
    new = "softmax(dim=-1).tril()\n    weights = weights / weights.sum(-1, keepdim=True)"
    code = edited("causal_attention", ("masked_fill(future, -math.inf).softmax(dim=-1)", new))
    result = self_checked("causal_attention", code)
    assert next(iter(result.mistakes)) == "not_finite"
    assert result.diagnoses[0].line.startswith("weights = weights /")


def test_a_swapped_return_hides_no_second_slip_from_the_mark():
    swapped, axis = ("indices, gates", "gates, indices"), ("values, dim=-1", "values, dim=0")
    one, two = (edited("route_top_k", *edits) for edits in ([swapped], [swapped, axis]))
    assert graded("route_top_k", two).share < graded("route_top_k", one).share


FACTOR = "def lse(x):\n    return 3 * x.logsumexp(-1)\n"


@pytest.mark.parametrize(
    "cell",
    [
        "z_loss = lambda x: lse(x).square().mean()",
        "def mine(x):\n    return lse(x).square().mean()\nz_loss = mine",
        "def logged(f):\n    def inner(*a):\n        print('in')\n        return f(*a)\n"
        "    return inner\n@logged\n@torch.enable_grad()\ndef z_loss(x: 'Logits'):\n"
        "    return lse(x).square().mean()",
    ],
)
def test_a_slip_is_found_in_a_helper_behind_any_kind_of_function(cell):
    (diagnosis,) = live_check("z_loss", kernel(FACTOR, cell)).diagnoses
    assert diagnosis.line == "return 3 * x.logsumexp(-1)"


def test_progress_bars_and_displays_do_not_stand_in_the_way(capsys):
    cell = (
        "import time\nfrom tqdm.auto import tqdm\ndef z_loss(x):\n    start = time.time()\n"
        "    display(x)\n    return 2 * torch.stack([r.logsumexp(0) ** 2 for r in tqdm(x)]).mean()"
    )
    namespace = kernel("def display(x):\n    print('shown')", cell)
    assert list(live_check("z_loss", namespace).mistakes) == ["slip:extra_term"]
    assert capsys.readouterr().out.count("shown") == len(hidden_test("z_loss").key.public_cases)


def test_nothing_is_said_of_source_that_is_not_what_runs():
    cell = "def z_loss(x, scale=2):\n    return scale * x.logsumexp(1).square().mean()"
    result = live_check("z_loss", kernel(cell, "z_loss.__defaults__ = (5,)"))
    assert list(result.mistakes) == ["factor"] and "5 times" in as_text(result)


def test_the_search_neither_hangs_nor_touches_the_notebook():
    namespace = kernel(
        "SEEN = []",
        "def null_copies(n, rho):\n    SEEN.append(n)\n    if not 0 < rho <= 1:\n"
        "        raise ValueError\n    m = turns = 0\n    while turns < 3:\n        try:\n"
        "            turns += 1\n        except:\n            pass\n    return n * n + m",
    )
    before = copy.copy(namespace)
    assert live_check("null_copies", namespace).share == 0
    assert namespace == before
    assert len(namespace["SEEN"]) == len(hidden_test("null_copies").key.public_cases)


def test_one_slip_typed_twice_in_a_line_is_one_slip():
    shares = "(indices >= n).double().mean()", "(indices >= n).all(1).double().mean()"
    rounded = ", ".join(f"round({share}.item(), 2)" for share in shares)
    result = checked_alike("routing_stats", f"def routing_stats(indices, n):\n    return {rounded}")
    assert list(result.mistakes) == ["slip:extra_call"] and result.share == 0.6


def test_a_missing_axis_is_not_called_a_wrong_one():
    code = "def z_loss(x):\n    return x.exp().sum().log().square().mean()"
    assert "wrong axis" not in as_text(checked_alike("z_loss", code))


def test_an_argument_handed_back_is_no_attempt_and_like_no_mistake():
    result = checked_alike(
        "apply_rope", "def apply_rope(x, base=1e4):\n    out = x\n    return out"
    )
    assert result.share == 0 and not result.mistakes.keys() & catalogue("apply_rope").wrong.keys()


def test_an_error_in_a_stand_in_names_what_the_student_called():
    result = self_checked("estimate_loss", edited("estimate_loss", (", generator)\n", ")\n")))
    assert "get_batch()" in result.cause and "windows()" not in as_text(result)


def test_an_answer_that_only_rare_inputs_trip_keeps_more_than_half():
    test = hidden_test("z_loss")
    rare = test.cases[0].inputs["logits"].sum().item()
    code = ANSWERS["z_loss"].replace("):\n", f"):\n    assert logits.sum().item() != {rare}\n", 1)
    assert self_checked("z_loss", code).passed and 0.5 <= graded("z_loss", code).share < 1


@pytest.mark.parametrize(
    "copying", ["copy.deepcopy(model)", "pickle.loads(pickle.dumps(model)) and model"]
)
def test_an_evaluation_may_copy_the_model(copying):
    code = f"""
import copy, pickle
@torch.no_grad()
def estimate_loss(model, data, n, generator):
    was_training, twin = model.training, {copying}
    twin.eval()
    batches = (get_batch(data, 32, twin.context, generator) for _ in range(n))
    total = sum(loss_fn(twin, x, y).item() for x, y in batches)
    twin.train(was_training)
    return total / n
"""
    assert graded("estimate_loss", code).passed


@pytest.mark.parametrize("reply", ["claim", "nonsense", "stop"])
def test_a_forged_or_failed_search_earns_nothing(reply):
    code = "def z_loss(x):\n    return x.sum()"
    edit = {
        "finding": "edit",
        "code": "x",
        "within": "",
        "line": "x",
        "detail": "sign",
        "number": 2,
    }

    def runner(task):
        if isinstance(task, Investigate):
            if reply == "stop":
                raise Stopped("It crashed.")
            return {"places": [edit if reply == "claim" else 7], "repaired": code, "effort": ""}
        assert reply == "claim" or not isinstance(task, ObserveRepaired)
        return trusted_runner("z_loss", code)(task)

    result = hidden_test("z_loss").grade(runner)
    assert result.share == 0 and result.counterexample


def test_a_pass_and_a_catalogued_mistake_take_two_runs():
    for code in (ANSWERS["get_batch"], catalogue("get_batch").wrong["last_window_missed"].code):
        tasks, run = [], trusted_runner("get_batch", code)
        hidden_test("get_batch").grade(lambda task: tasks.append(task) or run(task))  # noqa: B023
        assert len(tasks) == 2


def test_an_instructors_new_exercise_is_diagnosed_too(tmp_path):
    (tmp_path / "spread").mkdir()
    (tmp_path / "spread/probe.py").write_text("def examples(draw):\n    return [draw.floats(2, 3)]")
    answer = "def spread(x):\n    return x.amax(dim=1) - x.amin(dim=1)"
    key = AnswerKey(tmp_path / "spread", answer)
    result = HiddenTest(key, key.record(), 1).grade(
        trusted_runner("spread", answer.replace("1", "0"))
    )
    assert list(result.mistakes) == ["slip:axis"] and result.share == 0.5


@pytest.mark.parametrize("name", ANSWERS)
def test_no_line_of_an_answer_ships_with_the_self_check(name):
    check = hidden_test(name).self_check
    lines = (line.strip() for line in ANSWERS[name].splitlines()[1:])
    text = check.probe + check.recording.dumps()
    assert not [line for line in lines if len(line) > 30 and line in text]
