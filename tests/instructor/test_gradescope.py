"""The bundle's entry point, in the folders that Gradescope's specification lays out."""

import json
import shutil
import subprocess
import zipfile

import pytest
import torch

from grader import gradescope
from grader.sandbox.pool import MachineFailure, Sandbox
from support import LABS, as_bytes, points, solved, submit, wrong

LAB = "lab4"


@pytest.mark.slow
def test_results_follow_the_specification_and_give_the_same_marks(lmgrader, course, tmp_path):
    work = solved(LAB, renormalize_gates=wrong("renormalize_gates", "nan_in_gradient"))
    submit(course, "s", LAB, work)
    lmgrader("grade", LAB)
    lmgrader("gradescope", LAB)
    root = tmp_path / "autograder"
    with zipfile.ZipFile(course / f"{LAB}-gradescope.zip") as bundle:
        assert bundle.getinfo("run_autograder").external_attr >> 16 & 0o111
        bundle.extractall(root / "source")
    subprocess.run(["bash", "-n", root / "source" / "setup.sh"], check=True)
    shutil.copy(root / "source" / "run_autograder", root)
    assert "UNCONFINED" not in (root / "run_autograder").read_text()
    assert "nh3" in (root / "source" / "requirements.txt").read_text()
    assert (
        f"torch=={torch.__version__.split('+')[0]}\n"
        in (root / "source/constraints.txt").read_text()
    )
    (root / "submission").mkdir()
    (root / "results").mkdir()

    def results(content):
        (root / "submission" / "mine (1).ipynb").write_bytes(as_bytes(content))
        subprocess.run(["bash", "run_autograder"], cwd=root, check=True)
        return json.loads((root / "results" / "results.json").read_text())

    tests = results(work)["tests"]
    assert {test["name"]: test["score"] for test in tests} == points(course, "s", LAB)
    assert {test["name"]: test["max_score"] for test in tests} == LABS[LAB].points
    assert {test["visibility"] for test in tests} == {"after_published"}
    assert "Likely mistake" in tests[2]["output"]
    unreadable = results(b"%PDF")
    assert unreadable["score"] == 0 and "not a mark of zero" in unreadable["output"]


def test_a_failure_of_the_machine_leaves_no_score(course, tmp_path, monkeypatch):
    course.rename(tmp_path / "source")
    (tmp_path / "submission").mkdir()
    (tmp_path / "submission" / "mine.ipynb").write_bytes(as_bytes(solved(LAB)))
    earlier = tmp_path / "results" / "results.json"
    earlier.parent.mkdir()
    earlier.write_text('{"score": 0}')

    def fail(*_):
        raise MachineFailure("Is memory short?")

    def read_and_then_fail(autograder, folder, read=gradescope.Autograder.read):
        monkeypatch.setattr(Sandbox, "run", fail)
        return read(autograder, folder)

    monkeypatch.setattr(gradescope.Autograder, "read", read_and_then_fail)
    with pytest.raises(SystemExit, match="Is memory short"):
        gradescope.main(tmp_path, LAB)
    assert not earlier.exists()
