"""course/install.py, with a stand-in for pip. test_install.py runs it for real."""

import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT

SCRIPT = ROOT / "course" / "install.py"
# It notes its arguments, and refuses a request unless that has the word in $SERVES.
PIP = (
    '#!/bin/sh\necho "$@" >>"$LOG"\ncase "$*" in *+cpu*) echo "$*" | grep -q -- "$SERVES";; esac\n'
)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a CUDA default")


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def handout(tmp_path):
    folder = tmp_path / "my labs"
    program(folder / ".venv/bin/python", PIP)
    program(folder / ".venv/bin/pip", "#!/bin/sh\n")
    for path in (SCRIPT, ROOT / "course/pyproject.toml", ROOT / "constraints.txt"):
        shutil.copy(path, folder)
    return folder


def install(folder, serves="torch", gpu=False):
    """What it printed, and each call of pip."""
    log, tools = folder.parent / "log", folder.parent / "tools"
    log.write_text("")
    program(tools / "nvidia-smi", f"#!/bin/sh\nexit {int(not gpu)}\n")
    environment = {"LOG": log, "SERVES": serves, "PATH": f"{tools}:{os.defpath}"}
    command = [sys.executable, folder / "install.py"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done.stdout + done.stderr, log.read_text().splitlines()


@linux_only
@pytest.mark.parametrize(
    ("serves", "gpu", "cpu_requests", "warned"),
    [
        ("torch", False, 1, False),
        ("--index-url", False, 2, False),
        ("nothing", False, 2, True),
        ("torch", True, 0, False),
    ],
)
def test_the_cpu_build_comes_from_the_nearest_place(handout, serves, gpu, cpu_requests, warned):
    said, (*requests, last) = install(handout, serves, gpu)
    assert len(requests) == cpu_requests and all("+cpu" in request for request in requests)
    assert last.endswith(f"--editable {handout}")
    assert ("3 GB" in said) == warned


def test_it_installs_again_only_after_a_change(handout):
    assert install(handout)[1] and install(handout) == ("", [])
    for name in ("pyproject.toml", "constraints.txt"):
        with (handout / name).open("a") as file:
            file.write("# from a later hand-out\n")
        os.utime(handout / name, (0, 0))
        assert install(handout)[1] and not install(handout)[1]
    assert install(handout.rename(handout.with_name("moved")))[1]


def test_a_failed_install_is_tried_again(handout):
    program(handout / ".venv/bin/python", "#!/bin/sh\nexit 1\n")
    assert "is not installed" in install(handout)[0]
    program(handout / ".venv/bin/python", PIP)
    assert install(handout)[1]


@pytest.mark.parametrize(
    ("system", "machine", "release", "python", "advice"),
    [
        ("Darwin", "arm64", "14.0", "3.11.0", None),
        ("Darwin", "arm64", "26.1", "3.14.2", None),
        ("Darwin", "arm64", "13.6.1", "3.12.1", "conda or Colab"),
        ("Darwin", "x86_64", "15.1", "3.9.6", "conda or Colab"),
        ("Darwin", "arm64", "15.1", "3.9.6", "make PYTHON=python3.14 lab"),
        ("Linux", "x86_64", "2.28", "3.11.2", None),
        ("Linux", "x86_64", "2.17", "3.11.2", "conda or Colab"),
        ("Windows", "win-amd64", "", "3.13.1", None),
        ("Windows", "win-amd64", "", "3.15.0", "py -3.14 install.py lab"),
        ("Windows", "win-arm64", "", "3.13.1", "64-bit"),
    ],
)
def test_a_system_without_wheels_is_told_in_one_line(
    monkeypatch, system, machine, release, python, advice
):
    obstacle = runpy.run_path(SCRIPT)["obstacle"]
    facts = {"system": system, "machine": machine, "python_version": python}
    for name, value in (facts | {"mac_ver": [release], "libc_ver": ["glibc", release]}).items():
        monkeypatch.setattr(platform, name, lambda value=value: value)
    monkeypatch.setattr(sysconfig, "get_platform", lambda: machine)
    assert advice in obstacle() if advice else obstacle() is None


@pytest.mark.parametrize(
    ("folder", "long_paths", "has_runtime", "advice"),
    [
        ("C:/labs", False, True, None),
        ("C:/Users/a/OneDrive - A University/Documents/Spring/null-experts-labs", True, True, None),
        (
            "C:/Users/a/OneDrive - A University/Documents/Spring/null-experts-labs",
            False,
            True,
            "long",
        ),
        ("C:/labs", False, False, "Visual C++"),
    ],
)
def test_what_would_break_torch_on_windows_is_named(folder, long_paths, has_runtime, advice):
    obstacle = runpy.run_path(SCRIPT)["windows_obstacle"]
    obstacle.__globals__.update(
        long_paths_allowed=lambda: long_paths, can_load=lambda _: has_runtime
    )
    assert advice in obstacle(Path(folder)) if advice else obstacle(Path(folder)) is None


@pytest.mark.parametrize("folder", [ROOT, ROOT / "course"])
def test_the_pins_and_conda_cover_every_dependency(folder):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(re.match(r"(.+?)==(\S+)", line).groups() for line in lines if line[0] != "#")
    conda = (folder / "environment.yml").read_text()
    in_conda = {"matplotlib": "matplotlib-base", "torch": "pytorch-cpu", "tzdata": "python-tzdata"}
    in_conda["huggingface-hub"] = "huggingface_hub"
    for text in tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]:
        needed = Requirement(text)
        assert pins[canonicalize_name(needed.name)] in needed.specifier
        assert f"- {text.replace(needed.name, in_conda.get(needed.name, needed.name))}\n" in conda
