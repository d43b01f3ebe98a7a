import copy
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest

os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, one on each core
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # some fork, which fails after backward() beside a GPU
os.environ["LMCOURSE_SEED"] = "0"

from course_lib.checks.finding.own_process import OwnProcess  # noqa: E402
from course_lib.environment import put_own_programs_first  # noqa: E402
from grader.commands import main  # noqa: E402
from grader.grading import batch  # noqa: E402
from grader.sandbox.pool import SandboxPool  # noqa: E402
from support import ROOT, run  # noqa: E402

put_own_programs_first()


# These start first, so that no core is left waiting for one of them at the end.
LONGEST_FILES = "test_notebooks.py", "test_install.py", "test_lab6.py"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def warm_pool(tmp_path_factory):
    """A sandbox takes seconds to start, so the commands of this process share one."""

    @contextmanager
    def borrowed(size, secrets):
        lent = copy.copy(pool)
        lent.require_packages = lambda: None
        with ThreadPoolExecutor(1) as lent._threads:  # a fork has lost the pool's own
            yield lent

    secrets = [ROOT / "source", tmp_path_factory.getbasetemp()]
    with SandboxPool(1, secrets) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "SandboxPool", borrowed)
        yield pool


@pytest.fixture(scope="session")
def own_process():
    with closing(OwnProcess()) as process:
        yield process


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """What `lmgrader build` makes of the committed source. Tests must not change it."""
    folder = tmp_path_factory.mktemp("built")
    for name in ("source", "exercises"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "nbgrader_config.py", folder)
    run("lmgrader", "build", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def shared_course(built, tmp_path_factory):
    return shutil.copytree(built, tmp_path_factory.mktemp("course") / "course")


@pytest.fixture
def course(built, tmp_path):
    return shutil.copytree(built, tmp_path / "course")


@pytest.fixture
def in_process(capsys):
    """Runs a command's `main` in this process, which saves importing torch for every call."""

    def call(command, *arguments, ok=True):
        status = command(list(map(str, arguments)))
        output = "".join(capsys.readouterr())
        assert (status == 0) == ok, output
        return output

    return call


@pytest.fixture
def lmgrader(in_process, course, monkeypatch):
    monkeypatch.chdir(course)
    return partial(in_process, main)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
