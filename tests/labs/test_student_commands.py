import shutil

import pytest

from course_lib.commands import main
from course_lib.own_copies import copy_missing_labs
from support import ANSWERS, LABS, ROOT, as_bytes, run_installed, solved, wrong


def test_opening_the_labs_again_keeps_the_learners_work(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "release", tmp_path / "release")
    monkeypatch.chdir(tmp_path)
    first, second, *_ = copy_missing_labs(tmp_path)
    first.write_text("my work")
    second.unlink()
    assert copy_missing_labs(tmp_path) == [second]
    assert first.read_text() == "my work"
    assert f"/{first.relative_to(tmp_path).parts[0]}/" in (ROOT / ".gitignore").read_text().split()


@pytest.mark.slow
def test_check_reads_the_saved_file(tmp_path, capsys):
    def check(content):
        (tmp_path / "mine.ipynb").write_bytes(as_bytes(content))
        return main(["check", str(tmp_path / "mine.ipynb")]), "".join(capsys.readouterr())

    status, output = check(solved("lab4"))
    assert status == 0 and "4 of 4" in output
    status, output = check(solved("lab4", null_copies=wrong("null_copies", "truncated")))
    assert status == 1 and "3 of 4" in output and "Likely mistake" in output
    borrowed = ANSWERS["z_loss"].replace(
        "    return", "    from course_lib import scale\n    return scale *"
    )
    status, output = check(solved("lab3", z_loss=borrowed))
    assert status == 1 and "graded without course_lib" in output
    status, output = check(as_bytes(solved("lab4"))[:999])
    assert status == 2 and "cut short" in output


@pytest.mark.slow
def test_nbgraders_validate_button_still_tells_right_from_wrong(tmp_path):
    written = dict.fromkeys(LABS["lab4"].questions, "An answer.")  # a blank one fails too
    content = solved("lab4", null_copies=wrong("null_copies", "truncated"), **written)
    content.cells = [
        c for c in content.cells if c.metadata.get("nbgrader") or "import math" in c.source
    ]
    (tmp_path / "lab4.ipynb").write_bytes(as_bytes(content))
    output = run_installed("nbgrader", "validate", "lab4.ipynb", cwd=tmp_path, ok=None)
    assert "VALIDATION FAILED ON 1 CELL" in output and "Likely mistake" in output


def test_torch_loads_only_after_its_threads_are_told_to_sleep(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    said = run_installed("lmcourse", "train", "--help", cwd=tmp_path, OMP_DISPLAY_ENV="verbose")
    assert "GOMP_SPINCOUNT = '1000'" in said
