"""`lmgrader gradescope`"""

import argparse
import shlex
import sysconfig
import tomllib
from importlib.metadata import distributions, version
from pathlib import Path

from jinja2 import Environment, PackageLoader

import course_lib
import grader
from course_lib.checks.lab_checks import BESIDE
from grader.authoring.build import require_built
from grader.authoring.distribution import SHIPPED, package_files, tree, write_zip
from grader.authoring.labs import load_lab
from grader.course import folder_of, open_course
from grader.store.folders import SEED_FILE, secret_seed
from grader.store.store import open_store

MEMORY_GB = 2  # see docs/lms.md


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    parser.add_argument("--output", type=Path, help="default: LAB-gradescope.zip")


def run(args: argparse.Namespace) -> None:
    course = open_course()
    lab = load_lab(course.directory, args.lab)
    require_built(course, lab.id)
    files = package_files(grader) | package_files(course_lib)
    for step in ("source", "release"):
        files |= tree(folder_of(course.directory, step, lab.id), f"{step}/{lab.id}")
    for name in lab.answers:
        files |= tree(lab.exercises / name, f"exercises/{name}")
    files |= tree(lab.release / BESIDE, f"release/{lab.id}/{BESIDE}")
    with open_store(course):  # which refuses a course that has lost its secret
        files[SEED_FILE.as_posix()] = str(secret_seed(lab.root)).encode()
    templates = Environment(loader=PackageLoader("grader"), keep_trailing_newline=True)
    python = sysconfig.get_python_version()
    settings = {"lab": shlex.quote(lab.id), "python": python}
    for script in ("setup.sh", "run_autograder"):
        files[script] = templates.get_template(script).render(settings).encode()
    files["install.py"] = (SHIPPED / "course" / "install.py").read_bytes()
    project = tomllib.loads((SHIPPED / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    files["requirements.txt"] = "\n".join(project["dependencies"]).encode()
    files["constraints.txt"] = "\n".join(_installed_versions()).encode()
    output = args.output or Path(f"{lab.id}-gradescope.zip")
    write_zip(output, files)
    print(f"Wrote {output}. It holds the answers: upload it to Gradescope, and nowhere else.")
    points = sum(lab.points.values())
    print(f"Set the autograder's points to {points:g}, and its memory to at least {MEMORY_GB} GB.")
    if lab.questions:
        print('Tick "Enable manual grading", to mark the written questions there.')


def _installed_versions() -> list[str]:
    """The versions that grade here, so that the marks are the same there."""
    versions = {name: version(name) for name in {each.name for each in distributions()} if name}
    # Builds of torch add a tag, such as +cu130 or conda's .post100, that the CPU build lacks.
    versions["torch"] = versions["torch"].partition(".post")[0]
    return sorted(f"{name}=={text.partition('+')[0]}" for name, text in versions.items())
