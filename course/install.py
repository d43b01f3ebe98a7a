"""Install the course into .venv, unless that is up to date. `make lab` and `make setup` run this.

It uses only the standard library, and starts on old Pythons too, to tell them that they are.
"""

from __future__ import annotations

import argparse
import ctypes
import hashlib
import os
import platform
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

# Every pinned package has a wheel for these.
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
OLDEST_MACOS, OLDEST_GLIBC = (14,), (2, 28)
LONGEST_PATH, TORCH_PATH = 259, 167  # on Windows by default, and inside torch's package
VISUAL_CPP = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
CPU_INDEX = os.environ.get("LMCOURSE_TORCH_INDEX") or "https://download.pytorch.org/whl/cpu"
OTHER_ROUTES = 'Use conda or Colab: see "Start" in the student guide.'


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def obstacle() -> str | None:
    """Why the pinned packages cannot be installed with this Python, and what to do instead."""
    system, machine = platform.system(), platform.machine()
    if system == "Darwin" and machine != "arm64":
        return f"PyTorch has no package for Intel Macs, or for an Intel Python. {OTHER_ROUTES}"
    if system == "Darwin" and numbers(platform.mac_ver()[0]) < OLDEST_MACOS:
        return f"PyTorch's package needs macOS {OLDEST_MACOS[0]} or newer. {OTHER_ROUTES}"
    if system == "Linux" and numbers(platform.libc_ver()[1]) < OLDEST_GLIBC:
        return f"PyTorch's package needs a Linux with glibc 2.28 or newer. {OTHER_ROUTES}"
    if system == "Windows" and sysconfig.get_platform() != "win-amd64":
        return 'Install the "Windows installer (64-bit)" from python.org, on Arm computers too.'
    python = numbers(platform.python_version())[:2]
    if not OLDEST_PYTHON <= python <= NEWEST_PYTHON:
        this, oldest, newest = (f"{a}.{b}" for a, b in (python, OLDEST_PYTHON, NEWEST_PYTHON))
        how = f"py -{newest} install.py" if system == "Windows" else f"make PYTHON=python{newest}"
        return f"The course needs Python {oldest} to {newest}, not {this}. Try: {how} lab"
    return None


def windows_obstacle(project: Path) -> str | None:
    """What would make torch fail to install, or to load, with a message that hides the cause."""
    too_long = len(str(project / ".venv/Lib/site-packages")) + 1 + TORCH_PATH - LONGEST_PATH
    if too_long > 0 and not long_paths_allowed():
        return (
            f"The path of this folder is {too_long} characters too long for PyTorch's files. "
            "Move the folder somewhere shorter, such as C:\\labs, and try again."
        )
    if not all(map(can_load, VISUAL_CPP)):
        return (
            "PyTorch needs Microsoft's Visual C++ runtime, which this computer lacks. Install it "
            "from https://aka.ms/vs/17/release/vc_redist.x64.exe, and try again."
        )
    return None


def long_paths_allowed() -> bool:
    key = r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem"
    query = subprocess.run(["reg", "query", key, "/v", "LongPathsEnabled"], capture_output=True)
    return b"0x1" in query.stdout


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def pip_install(python: Path, *arguments: str | Path, errors: int | None = None) -> bool:
    command = [python, "-m", "pip", "install", "--disable-pip-version-check", *arguments]
    return subprocess.run(command, stderr=errors).returncode == 0


def install_cpu_torch(python: Path, constraints: Path) -> None:
    """Installs torch's CPU build if it can be found. On Linux the usual one has 3 GB of CUDA."""
    if platform.system() != "Linux" or succeeds("nvidia-smi"):
        return
    (version,) = re.findall(r"(?m)^torch==([\w.]+)", constraints.read_text(encoding="utf-8"))
    build = "--no-deps", f"torch=={version}+cpu"
    print("Installing PyTorch's CPU build.", flush=True)
    # A mirror or a folder of wheels that pip has been set up to use comes first.
    if pip_install(python, *build, errors=subprocess.DEVNULL):
        return
    if not pip_install(python, *build, "--index-url", CPU_INDEX, "--retries=1", "--timeout=15"):
        print(
            f"\nThe CPU build could not be had from {CPU_INDEX}. The usual build works as well, "
            "so that is installed instead. It is a download of about 3 GB.\n",
            flush=True,
        )


def program(project: Path, name: str) -> Path:
    return project / ".venv" / (f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}")


def install(project: Path, extra: str) -> None:
    venv, python = project / ".venv", program(project, "python")
    constraints = project / "constraints.txt"
    if not constraints.exists():  # in the repository's course/ folder
        constraints = project.parent / constraints.name
    # By content, since files from a zip have the zip's dates. A moved .venv does not work.
    wanted = os.fsencode(project), (project / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(b"".join([*wanted, constraints.read_bytes()])).hexdigest()
    stamp = venv / f".installed{extra}"
    if python.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    problem = windows_obstacle(project) if platform.system() == "Windows" else None
    if problem:
        sys.exit(problem)
    if not succeeds(program(project, "pip"), "--version"):
        problem = obstacle()
        if problem:
            sys.exit(problem)
        print(f"Installing the course into {venv}. This takes a few minutes.", flush=True)
        if subprocess.run([sys.executable, "-m", "venv", "--clear", venv]).returncode:
            sys.exit(f"Python could not make {venv}, for the reason above.")
    install_cpu_torch(python, constraints)
    target = f"{project}[{extra}]" if extra else project
    if not pip_install(python, "--constraint", constraints, "--editable", target):
        sys.exit("The course is not installed, for the reason above. A new try goes on from here.")
    stamp.write_text(digest)


def generate_self_checks(project: Path) -> None:
    """A hand-out comes with its self-checks. The repository makes them from its answers."""
    sources = sorted([*project.glob("source/*/*.ipynb"), *project.glob("exercises/*/*.*")])
    if not sources:
        return
    library = project / "course" / "course_lib" / "checks"
    sources += sorted(library.glob("*/*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    stamp = library / "released" / ".generated"
    if not stamp.exists() or stamp.read_text() != digest:
        print("Generating the labs' self-checks.", flush=True)
        command = [str(program(project, "python")), "-m", "grader.authoring.checkout"]
        if subprocess.run(command, cwd=project).returncode:
            sys.exit("The self-checks could not be generated, for the reason above.")
        stamp.write_text(digest)


def main() -> int:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description="Install the course into .venv.")
    parser.add_argument("then", nargs="?", choices=["lab"], help="then open JupyterLab")
    parser.add_argument("--project", type=Path, default=here, help="the folder to install")
    parser.add_argument("--extra", default="", help="an optional group of packages, such as test")
    parser.add_argument(
        "--torch-only", action="store_true", help="only the CPU build of torch, into this Python"
    )
    args = parser.parse_args()
    project = args.project.resolve()
    if args.torch_only:
        install_cpu_torch(Path(sys.executable), project / "constraints.txt")
        return 0
    if not (project / "pyproject.toml").exists():
        sys.exit(f"There is no course in {project}. Unzip the whole hand-out first.")
    install(project, args.extra)
    generate_self_checks(project)
    if not args.then:
        return 0
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for JupyterLab, which asks first
    return subprocess.run([program(project, "lmcourse"), args.then], cwd=project).returncode


if __name__ == "__main__":
    sys.exit(main())
