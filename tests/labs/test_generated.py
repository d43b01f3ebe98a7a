"""What is generated is current, and what students get holds no answer."""

import json

import pytest

from course_lib.checks.lab_checks import BESIDE, RELEASED
from grader.authoring.distribution import tree
from grader.authoring.labs import read_notebook
from secrets_of_labs import secrets_in
from support import LABS, ROOT

STUDENT_FILES = dict([*tree(ROOT / "release", "release"), *tree(ROOT / "course", "course")])


def readable(name, content):
    if name.endswith(".ipynb"):
        return "".join("".join(c["source"]) for c in json.loads(content)["cells"])
    return content.decode()


@pytest.mark.parametrize("folder", ["release", "solutions"])
def test_generated_notebooks_are_current(built, folder):
    generated = dict(tree(ROOT / folder, ""))
    del generated["/README.md"]
    assert generated == dict(tree(built / folder, "")), "Run `lmgrader build`."


@pytest.mark.parametrize("lab", LABS)
def test_the_librarys_self_checks_are_current(built, lab):
    generated = dict(tree(built / "release" / lab / BESIDE, ""))
    assert generated and generated == dict(tree(RELEASED / lab, "")), "Run `lmgrader build`."


@pytest.mark.parametrize("lab", LABS)
def test_source_notebooks_have_no_outputs(lab):
    cells = read_notebook(ROOT / "source" / lab / f"{lab}.ipynb").cells
    assert not any(c.get("outputs") or c.get("execution_count") for c in cells)


def test_students_get_no_answer_and_no_hidden_test():
    for name, content in STUDENT_FILES.items():
        text = readable(name, content)
        assert not secrets_in(text) and "BEGIN SOLUTION" not in text, name
