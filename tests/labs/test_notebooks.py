"""Every solution runs top to bottom, and its demonstrations show what the prose says."""

import re
from itertools import pairwise

import pytest
from nbformat.v4 import new_code_cell

from grader.authoring.labs import read_notebook
from running_labs import outputs_of, require_no_secret_on_its_page, shorten, text_of
from support import LABS, ROOT, notebook, solved, wrong

CLAIMS = {
    "lab1": """
assert abs(history[0][1] - math.log(22)) < 0.3 and floor < history[-1][2] < 0.25 and not unseen
found = [diagnose(run) for run in [history, *broken.values()]]
assert found == ["healthy", "diverged", "diverged", "underfitting", "overfitting"], found
assert broken["300 characters of data"][-1][1] < floor
""",
    "lab2": """
assert type(runs["characters"].model.blocks[0]) is MyBlock and type(recipe) is MyRecipe
assert scores["characters"]["perplexity"] < scores["byte pairs"]["perplexity"]
assert scores["characters"]["bits per byte"] > scores["byte pairs"]["bits per byte"]
""",
    "lab3": """
loads = [run.recent("per_layer_expert_counts", 20) for run in runs.values()]
even, uneven = [(load.amax(1) / load.mean(1)).max() for load in loads]
assert type(runs["without"].model.moe_layers[0]) is MyMoELayer
assert even < 2 < uneven and sum(rows_seen) == 200
""",
    "lab4": """
both, no_balance, no_z = [run.recent("null_ratio") for run in runs.values()]
assert no_balance < 0.1 and 0.3 < both < 0.47 < no_z < 0.55
assert tracked.grad[:, -1].abs().max() < 1e-6
for dense, null_logit in [(3, -2.0), (2, 1.3)]:
    torch.testing.assert_close(gates_of_return(dense, 1.0), gates_of_return(3, 0.5, null_logit))
assert runs["Both losses"].model.moe_layers[0].route is my_router
""",
    "lab5": """
found = [diagnose_routing(p.telemetry, p.model.config.rho) for p in patients.values()]
assert found == ["expert collapse", "polarised", "nulls unused", "healthy"], found
assert all(run.learner is MyLearner for run in runs.values())
for one in (run for run in runs.values() if run.recipe.budget_rate):
    assert abs(one.recent("null_ratio") - one.model.config.target_null_share) < 0.01
base, paper, *nulls, control = (arm.figures() for arm in arms.values())
assert all(abs(arm["GFLOPs spent"] / base["GFLOPs spent"] - 1) < 0.01 for arm in nulls)
assert 1.01 * base["GFLOPs spent"] < paper["GFLOPs spent"] < control["GFLOPs spent"]
assert control["experts per token"] == 4 and base["held-out loss"] - control["held-out loss"] < 0.05
""",
}

pytestmark = pytest.mark.slow

SLIDERS = {"lab1": 1, "lab4": 2, "lab5": 1}


def require_pictures(lab, outputs):
    forms = [output.get("data", {}) for output in outputs]
    under_controls = [b for a, b in pairwise(forms) if "controls" in a.get("text/plain", "")]
    assert ["image/png" in form for form in under_controls] == [True] * SLIDERS.get(lab, 0)
    alts = [re.search('alt="([^"]*)"', f["text/html"])[1] for f in forms if "image/png" in f]
    assert len(alts) >= 4 and all(re.search(r"\d", alt) for alt in alts)


@pytest.mark.parametrize("lab", CLAIMS)
def test_the_solution_runs(lab, tmp_path):
    content = read_notebook(ROOT / "solutions" / lab / f"{lab}.ipynb")
    content.cells.append(new_code_cell(CLAIMS[lab]))
    outputs = outputs_of(content, tmp_path)
    text, count = text_of(outputs), len(LABS[lab].answers)
    assert f"{lab}: {count} of {count} exercises pass." in text
    assert "GIVEN" not in text
    require_no_secret_on_its_page(content)
    assert ("1 of 4 loaded from an earlier run" in text) == (lab == "lab5")
    assert not [o for o in outputs if o.get("name") == "stderr"]
    require_pictures(lab, outputs)


@pytest.mark.parametrize("lab", CLAIMS)
def test_unfinished_work_blocks_nothing(lab, tmp_path):
    mistakes = {"z_loss": wrong("z_loss", "summed"), "loss_fn": wrong("loss_fn", "detached")}
    content = notebook(lab, **mistakes)
    shorten(content)  # the solutions have shown the long runs
    outputs = outputs_of(content, tmp_path)
    require_pictures(lab, outputs)
    text = text_of(outputs)
    assert f"{lab}: 0 of" in text
    assert "is not written yet" in text and "GIVEN implementation" in text
    assert ("Likely mistake" in text) == (lab in ("lab1", "lab3"))


@pytest.mark.parametrize(
    ("lab", "name", "mistake"),
    [("lab7", "SelfAttention", "unscaled"), ("lab8", "run_experts", "overwritten")],
)
def test_with_no_network_the_exercises_work_and_the_demonstrations_say_why_not(
    lab, name, mistake, tmp_path, monkeypatch
):
    monkeypatch.setenv("LMCOURSE_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    text = text_of(outputs_of(solved(lab, **{name: wrong(name, mistake)}), tmp_path))
    assert f"{lab}: 6 of 7 exercises pass." in text  # what is built on that answer still passes
    assert text.count(f"save it here as {tmp_path}/empty/distilgpt2/model.safetensors") >= 5
