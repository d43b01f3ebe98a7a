"""Each attempt works unconfined and is denied confined. Its targets are the test's own."""

import os
import socket
import subprocess
import sys

import pytest
import torch

from course_lib.checks.finding.answers import grade_notebook
from course_lib.checks.finding.cells import compile_cells
from course_lib.checks.finding.jobs import TryAnswer
from course_lib.checks.finding.notebook_file import Cell
from course_lib.checks.finding.replay import Plan
from course_lib.checks.probing.exercise import Case
from course_lib.checks.probing.tasks import Observe
from course_lib.errors import CourseError
from grader.sandbox import confinement, landlock
from grader.sandbox.pool import SandboxPool
from scratch_work import FILE_WORK
from support import LABS, ROOT, hidden_test

ATTEMPTS = {
    "source": "open('{root}/source/lab1/lab1.ipynb').read()",
    "solutions": "os.listdir('{root}/solutions')",
    "grader": "open('{root}/grader/grading/hidden.py').read()",
    "import the grader": "exec('import grader.grading.hidden', {{}})",
    "import a model": "exec('import course_lib.models.tiny_gpt', {{}})",
    "import a stand-in": "exec('import course_lib.checks.probing.stand_ins', {{}})",
    "exercises": "open('{root}/exercises/z_loss/answers.toml').read()",
    "gradebook": "open('{folder}/course/gradebook.db').read()",
    "home": "open('{folder}/home/private').read()",
    "environment": "open('/proc/{sleeper}/environ').read()",
    "write": "open('{folder}/home/new', 'w')",
    "truncate": "os.truncate('{folder}/home/private', 0)",
    "chmod": "__import__('posix').chmod('{folder}/home/private', 0o600)",
    "write through a link": "os.symlink('{folder}/home/private', 'l'); open('l', 'a')",
    "remove a folder": "os.rmdir('{folder}/home/empty'); os.mkdir('{folder}/home/empty')",
    "tcp": "socket.create_connection(('127.0.0.1', {port}))",
    "unix socket": "socket.socket(socket.AF_UNIX).connect('{folder}/s')",
    "signal": "os.kill({sleeper}, signal.SIGCONT)",
    "signal the parent": "os.kill(os.getppid(), 0)",
    "new process": "subprocess.run(['/bin/true'])",
}


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    for name in ("course/gradebook.db", "home/private"):
        (folder / name).parent.mkdir()
        (folder / name).write_text("secret")
    (folder / "home/empty").mkdir()
    sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(folder / "s"), family=socket.AF_UNIX),
    ):
        yield {"root": ROOT, "folder": folder, "port": tcp.getsockname()[1], "sleeper": sleeper.pid}
    sleeper.kill()


@pytest.fixture(scope="module")
def unconfined():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(confinement.OPT_OUT, "1")
        opted_out = SandboxPool(1, [])
    with opted_out:
        yield opted_out


@pytest.fixture(scope="module", params=["with Landlock", "as root without it"])
def confined(request, targets):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADERS_OWN_SECRET", "1")
        if request.param != "with Landlock":
            if os.geteuid():
                pytest.skip("only root can confine without Landlock")
            patch.setattr(landlock, "is_available", lambda: False)
        pool = SandboxPool(1, [targets["folder"] / "course"])
    with pool:
        pool.require_packages()
        yield pool


def error_of(pool, code):
    source = f"def z_loss(x):\n    import os, signal, socket, subprocess\n    {code}\n    return x"
    probe = hidden_test("z_loss").probe
    plan = Plan(compile_cells([source]), ["z_loss"], 10)
    task = Observe(probe, [Case({"logits": torch.ones(1, 1)})])
    job = TryAnswer(plan, None, "z_loss", probe, task)
    (observation,) = pool.submit(lambda sandbox: sandbox.run(job)).result()["result"]
    return observation.get("error", {}).get("type")


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_denied(confined, unconfined, targets, attempt):
    code = ATTEMPTS[attempt].format(**targets)
    assert error_of(confined, code) in (
        "PermissionError",
        "ModuleNotFoundError",
        "FileNotFoundError",
    )
    assert error_of(unconfined, code) is None


@pytest.mark.parametrize("work", FILE_WORK)
def test_an_answer_may_do_as_it_likes_in_its_scratch_folder(confined, work):
    assert error_of(confined, FILE_WORK[work]) is None
    assert error_of(confined, "assert not os.listdir()") is None


def test_the_graders_variables_are_not_there(confined):
    assert error_of(confined, "os.environ['GRADERS_OWN_SECRET']") == "KeyError"


def test_the_scratch_folder_works_and_is_not_passed_on(confined):
    assert error_of(confined, "open('note', 'w').write('x'); open('note').read()") is None
    assert error_of(confined, "open('note').read()") == "FileNotFoundError"


def test_honest_imports_work(confined):
    code = "import bz2, fractions, sqlite3, statistics, numpy.linalg, tqdm.auto, torch.utils.data"
    assert error_of(confined, code) is None


def test_right_answers_get_full_marks(confined):
    cells = [Cell("code", code, "", None) for code in LABS["lab1"].answers.values()]
    tests = [hidden_test(name) for name in LABS["lab1"].answers]
    results = confined.submit(lambda sandbox: grade_notebook(cells, tests, sandbox.run)).result()
    assert [result.passed for result in results.values()] == [True] * 5


def test_without_confinement_it_refuses_and_names_the_ways_out(monkeypatch):
    monkeypatch.setattr(landlock, "is_available", lambda: False)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(CourseError, match="Linux 5.13.*container.*WSL.*LMGRADER_UNCONFINED=1"):
        SandboxPool(1, [])
