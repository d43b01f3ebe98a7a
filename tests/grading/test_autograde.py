"""autograde, generate_feedback and export, as an instructor runs them."""

import html
import re

import pytest

from support import (
    LABS,
    ROOT,
    catalogue,
    exported,
    notebook,
    points,
    run,
    run_installed,
    solved,
    submit,
    verdict,
    wrong,
)

pytestmark = pytest.mark.slow

SLIPS = {
    "lab1": ("get_batch", "last_window_missed"),
    "lab2": ("apply_rope", "base_fixed"),
    "lab3": ("combine_experts", "every_token"),
    "lab4": ("renormalize_gates", "nan_in_gradient"),
    "lab5": ("active_flops", "nulls_charged"),
    "lab6": ("expert_choice", "ties_all_taken"),
    "lab7": ("SelfAttention", "square_not_transposed"),
    "lab8": ("run_experts", "masked"),
}


@pytest.fixture(scope="module")
def graded(shared_course):
    for lab, (name, slip) in SLIPS.items():
        solution = (ROOT / "solutions" / lab / f"{lab}.ipynb").read_bytes()
        submit(shared_course, "solution", lab, solution)
        submit(shared_course, "untouched", lab, notebook(lab))
        submit(shared_course, "half", lab, solved(lab, **{name: wrong(name, slip)}))
    failing = "def get_batch(data, b, c, g):\n    return data.no_such_method()"
    submit(shared_course, "failing", "lab1", solved("lab1", get_batch=failing))
    run_installed("nbgrader", "autograde", "lab*", cwd=shared_course)
    return shared_course


@pytest.mark.parametrize("lab", LABS)
def test_marks_feedback_and_export(graded, lab):
    full, (name, slip) = LABS[lab].points, SLIPS[lab]
    assert points(graded, "solution", lab) == full
    assert points(graded, "untouched", lab) == dict.fromkeys(full, 0)
    half = points(graded, "half", lab)
    assert 0 < half[name] < full[name]
    assert half | {name: full[name]} == full

    run("nbgrader", "generate_feedback", lab, cwd=graded)
    folder = graded / "feedback" / "half" / lab
    page = html.unescape(re.sub(r"</?(code|span)[^>]*>", "", (folder / f"{lab}.html").read_text()))
    assert catalogue(name).wrong[slip].says.replace("`", "") in page
    assert f"{half[name]:g} of {full[name]:g}" in page
    blank = (graded / "feedback" / "untouched" / lab / f"{lab}.html").read_text()
    for secret in (
        "require_plugin",
        "HIDDEN TESTS",
        "BEGIN SOLUTION",
        "Model-written",
        "Traceback (",
    ):
        assert secret not in blank
    assert [path.name for path in folder.iterdir()] == [f"{lab}.html"]

    rows = exported(graded, lab)
    assert float(rows["solution"]["score"]) == sum(full.values())
    assert rows["solution"]["status"] == "needs marking by hand"
    assert (rows["untouched"]["score"], rows["untouched"]["status"]) == ("0.0", "graded")


def test_a_wrong_get_batch_costs_points_once_and_shows_its_line(graded):
    assert points(graded, "failing", "lab1") == LABS["lab1"].points | {"get_batch": 0}
    marked = (graded / "autograded" / "failing" / "lab1" / "lab1.ipynb").read_text()
    assert "Your line: return data.no_such_method()" in marked


def test_lmgrader_grade_gives_the_same_verdicts(graded):
    students = ("solution", "untouched", "half", "failing")
    before = [verdict(graded, student, "lab1") for student in students]
    assert "4 unchanged" in run("lmgrader", "grade", "lab1", cwd=graded)
    assert "4/4" in run("lmgrader", "grade", "lab1", "--force", cwd=graded)
    assert [verdict(graded, student, "lab1") for student in students] == before
