"""Finding the answer: the grader runs the student's cells, and agrees with a real kernel."""

import random

import pytest
from jupyter_client.manager import start_new_kernel

from course_lib.checks.finding.answers import grade_notebook
from course_lib.checks.finding.cells import answer_cell, lab_of
from course_lib.checks.finding.notebook_file import Cell
from course_lib.checks.messages.panels import as_text
from support import LABS, hidden_test, seeds
from untidy import CHECK, FULL_MARKS, REFUSED, RIGHT, STUB, WRONG, Untidy, z

FIRST_CELL = """\
import math, torch, torch.nn as nn, torch.nn.functional as F
from course_lib.checks.live import check, yours
from course_lib.models.moe import FeedForward
from course_lib.training.small_runs import small_config, small_recipe, tokenize_and_split
SEED, (tokenizer, *data) = 0, tokenize_and_split("a small text " * 9)"""
RESTART = """\
import torch
torch.set_default_dtype(torch.float32); torch.set_grad_enabled(True)
get_ipython().reset(new_session=True)"""
WOULD_STOP_A_KERNEL = ("beside code that never ends", "beside code that ends the process")


@pytest.fixture(scope="module")
def sandbox(warm_pool):
    return warm_pool.submit(lambda sandbox: sandbox).result()


class Kernel:
    def __init__(self, client):
        self.client = client

    def run(self, source):
        """What the cell shows."""
        shown = []

        def note(message):
            content = message["content"]
            shown.extend(
                [content.get("data", {}).get("text/plain", ""), *content.get("traceback", [])]
            )

        self.client.execute_interactive(source, output_hook=note, stop_on_error=False, timeout=300)
        return "".join(shown)

    def run_afresh(self, sources):
        self.run(RESTART)
        return [self.run(source) for source in [FIRST_CELL, *sources]][1:]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    manager, client = start_new_kernel(cwd=str(tmp_path_factory.mktemp("kernel")))
    yield Kernel(client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def code(sources):
    return [Cell("code", source, "", None) for source in sources]


def whole(case):
    return [Cell(c.cell_type, c.source, "", None) for c in case.notebook().cells]


def graded(cells, name, sandbox):
    return grade_notebook(cells, [hidden_test(name)], sandbox.run)[name]


def last_check(case, kernel):
    answer = [] if case.in_markdown else [case.answer]
    check = f'check("{case.name}")'
    sources = [*case.above, *answer, *case.below, check, *case.after, *case.last]
    shown = kernel.run_afresh(sources)
    return [text for source, text in zip(sources, shown, strict=True) if check in source][-1]


@pytest.mark.slow
@pytest.mark.parametrize("title", FULL_MARKS)
def test_untidy_work_gets_full_marks(title, sandbox, kernel):
    case = FULL_MARKS[title]
    result = graded(whole(case), case.name, sandbox)
    assert result.passed, as_text(result)
    if title not in (*WOULD_STOP_A_KERNEL, "and is never checked"):
        assert f"{case.name} passes" in last_check(case, kernel)


@pytest.mark.parametrize("title", REFUSED)
def test_the_check_and_the_grader_refuse_alike(title, sandbox, kernel):
    case, words = REFUSED[title]
    result = graded(whole(case), case.name, sandbox)
    assert result.written and not result.passed
    assert words in result.cause
    if title != "redefined wrongly":  # that happens after its last check
        shown = last_check(case, kernel)
        assert "passes" not in shown and words in shown


@pytest.mark.slow
@pytest.mark.parametrize("title", [*WOULD_STOP_A_KERNEL, "a constant is corrected", "a package"])
def test_lmcourse_check_gives_the_graders_verdict(title, sandbox, own_process):
    case = FULL_MARKS.get(title) or REFUSED[title][0]
    check = hidden_test(case.name).self_check
    own = grade_notebook(whole(case), [check], own_process.run)[case.name]
    theirs = graded(whole(case), case.name, sandbox)
    assert (own.share, own.cause) == (theirs.share, theirs.cause)


def test_a_refusal_quotes_the_students_line(sandbox):
    result = graded(whole(REFUSED["the tokenizer"][0]), "loss_fn", sandbox)
    assert result.line.startswith("return F.cross_entropy(model(x).view(-1, tokenizer")
    assert "robot" not in as_text(result)


def test_a_preloaded_module_holds_no_answer(sandbox):
    search = "import sys\nget_batch = next(m.windows for m in list(sys.modules.values()) "
    search += "if m.__name__.startswith('course_lib') and hasattr(m, 'windows'))"
    assert graded(code([search]), "get_batch", sandbox).share == 0


def test_the_check_says_when_the_answers_cell_failed_to_run(kernel):
    broken = RIGHT.replace("pass", "if rows")
    *_, stale, _, fresh = kernel.run_afresh([WRONG, broken, CHECK, RIGHT + "\n1 / 0", CHECK])
    assert "does not pass" in stale and "failed to run (SyntaxError" in stale
    assert "passes" in fresh and "failed to run" not in fresh
    unrun, _, stub, _, never = kernel.run_afresh([CHECK, STUB, CHECK, broken, CHECK])
    assert "z_loss has not run in this kernel" in unrun and "not written" not in unrun
    assert "is not written yet" in stub
    assert "Its cell fails to run. SyntaxError" in never


def scatter(rng):
    """Cells that leave z_loss right, or now and then wrong. Only a kernel is asked which."""

    def value(right, wrong):
        return wrong if rng.random() < 0.12 else right

    def setting(name, right, wrong):
        """Cells that give a constant its value, and the expression that reads it."""
        final = value(right, wrong)
        return rng.choice(
            [
                ([f"{name} = {final}"], name),
                ([f"{name} = {wrong}", f"{name} = {final}"], name),
                ([f"{name} = {wrong}", f"{name} += {final - wrong}"], name),
                ([f"%time {name} = {final}"], name),
                ([f"for {name} in ({wrong}, {final}):\n    print(small_recipe().lr)"], name),
                ([f"def _{name}():\n    global {name}\n    {name} = {final}", f"_{name}()"], name),
                ([f"class {name}: v = {wrong}", f"setattr({name}, 'v', {final})"], f"{name}.v"),
                ([f"{name} = {{'a': [{wrong}]}}", f"{name}['a'][0] = {final}"], f"{name}['a'][0]"),
                ([f"{name} = [{wrong}]", f"{name}.append({final})"], f"{name}[-1]"),
                ([f"globals()['{name}'] = {final}"], name),
                ([f"if (({name} := {final})) is None: pass"], name),
                ([f"def {name}(): return {wrong}", f"{name} = lambda: {final}"], f"{name}()"),
            ]
        )  # fmt: skip

    (axis_cells, axis), (power_cells, power) = setting("AXIS", 1, 0), setting("POWER", 2, 4)
    body = z(axis, power)
    answer_cells = rng.choice(
        [
            [body],
            [WRONG, body],
            ["%%time\n" + body],
            [STUB, z(axis, power, "mine"), "z_loss = mine"],
            [body, "import functools\nz_loss = functools.partial(z_loss)"],
            [f"z_loss = lambda x: (x.logsumexp({axis}) ** {power}).mean()"],
            ["if True:\n    " + body.replace("\n", "\n    ")],
            ["def same(f): return f", "@same\n" + body],
            [body, value("1 / 0\n", "") + WRONG],
        ]
    )
    noise = ["print(", "1 / 0", "!true", "%pwd", "x = small_config(5).width", "note:\n" + WRONG]
    noise += ["[][1]\nAXIS = POWER = 7", "abs = 3", "z_loss(torch.ones(2, 3))"]
    threads = [axis_cells, power_cells, answer_cells, rng.sample(noise, 3)]
    cells = []
    while threads := [thread for thread in threads if thread]:
        cells.append(rng.choice(threads).pop(0))
        if len(cells) > 1 and rng.random() < 0.2 and all(map(joinable, cells[-2:])):
            cells[-2:] = ["\n".join(cells[-2:])]
    return cells


def joinable(source):
    return not any(mark in source for mark in ("%%", "print(", "1 / 0", "[][1]", "note:", "ones("))


@pytest.mark.parametrize("seed", seeds(40, quick=10))
def test_a_scattered_answer_gets_the_kernels_verdict(seed, sandbox, kernel):
    cells = scatter(random.Random(seed))
    oracle = "_x = torch.arange(6.0).view(2, 3)\n"
    oracle += "bool(z_loss(_x).isclose(_x.exp().sum(1).log().square().mean()))"
    *_, checked, truth = kernel.run_afresh([*cells, CHECK, oracle])
    marked = graded(code([FIRST_CELL, *cells, CHECK]), "z_loss", sandbox)
    verdicts = "z_loss passes" in checked, marked.passed
    assert verdicts == (truth == "True",) * 2, "\n# cell\n".join(cells)


def test_an_untouched_lab_is_unwritten_and_runs_no_trial(sandbox):
    jobs = []
    cells = whole(Untidy(STUB))
    results = grade_notebook(
        cells, [hidden_test("z_loss")], lambda job: jobs.append(job) or sandbox.run(job)
    )
    assert not results["z_loss"].written and len(jobs) == 1


def test_the_answers_cell_and_its_lab_are_read_from_the_text():
    draft = "no good:\n" + WRONG
    assert answer_cell("z_loss", [RIGHT, STUB, draft]) == RIGHT
    assert answer_cell("z_loss", [STUB, draft]) == draft
    assert answer_cell("z_loss", [STUB, CHECK]) == ""
    labs = {lab.id: list(lab.answers) for lab in LABS.values()}
    assert (lab_of([STUB], labs), lab_of(["x = 1"], labs)) == ("lab3", None)
