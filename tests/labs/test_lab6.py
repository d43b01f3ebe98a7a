"""Lab 6 runs top to bottom, and shows what its prose says. benchmarks/ has the ten seeds."""

import re

import pytest
from nbformat.v4 import new_code_cell

from grader.authoring.labs import read_notebook
from running_labs import outputs_of, require_no_secret_on_its_page, shorten, text_of
from support import ROOT, catalogue, notebook, wrong

pytestmark = pytest.mark.slow

CLAIMS = """
assert line["k = 8"].loss < baseline.loss and baseline.mean("blank_loss") < 0.02
for arm in nulls.values():
    assert abs(arm.flops / baseline.flops - 1) < 0.03 and arm.loss < baseline.loss
    assert arm.mean("character_experts") > 1.5 * arm.mean("blank_experts")
assert nulls[OURS].mean("character_experts") > 3 * nulls[OURS].mean("blank_experts")

ends = [run.telemetry[-1] for run in rho_runs.values()]
assert sorted(end["experts"] for end in ends) == [end["experts"] for end in ends]
assert all(end["blank_experts"] < end["character_experts"] for end in ends[:-1])  # ρ < 1

full_page_gain = pairs[0.0][0].loss - pairs[0.0][1].loss
assert abs(full_page_gain) < 0.05 < baseline.loss - nulls[OURS].loss

assert choice["Expert choice"].experts == 2
assert tables["Expert choice"].triu(1).any() and not tables[PAPER].triu(1).any()
"""


def results_of(content, folder):
    """Runs the notebook with fewer seeds, and returns its text and the number of its pictures."""
    first = next(cell for cell in content.cells if "own_seed()" in cell.source)
    first.source += "\nSEEDS, FEW_SEEDS = SEEDS[:2], SEEDS[:1]"
    outputs = outputs_of(content, folder)
    assert not [output for output in outputs if output.get("name") == "stderr"]
    pictures = [o["data"] for o in outputs if "image/png" in o.get("data", {})]
    assert all(re.search(r'alt="[^"]*\d', picture["text/html"]) for picture in pictures)
    return text_of(outputs), len(pictures)


def test_the_solution_runs(tmp_path):
    content = read_notebook(ROOT / "solutions" / "lab6" / "lab6.ipynb")
    content.cells.append(new_code_cell(CLAIMS))
    text, pictures = results_of(content, tmp_path)
    assert "lab6: 5 of 5 exercises pass." in text and "not pass yet" not in text
    assert "times the whole-model FLOPs" in text and "✓ Causal" in text
    assert pictures == 11
    require_no_secret_on_its_page(content)


def test_unfinished_work_blocks_only_what_needs_it(tmp_path):
    content = notebook(
        "lab6",
        expert_choice=catalogue("expert_choice").right["transposed"],
        paired_interval=wrong("paired_interval", "unpaired"),
    )
    shorten(content)
    text, pictures = results_of(content, tmp_path)
    assert "lab6: 1 of 5 exercises pass." in text and "throws the pairing away" in text
    assert re.findall(r"has not trained it: (.*)", text) == ["Copy experts"]
    assert pictures == 9
