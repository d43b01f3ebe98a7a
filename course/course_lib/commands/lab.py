"""`lmcourse lab`"""

import argparse
import contextlib
import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from course_lib.checks.lab_checks import known_labs
from course_lib.checks.saved import SavedLab, older_copy
from course_lib.environment import put_own_programs_first
from course_lib.errors import CourseError
from course_lib.own_copies import OWN_COPIES, copy_missing_labs, course_folder

# Where nbgrader is installed too, students keep its Validate button and see none of these.
_INSTRUCTORS_PAGES = ("menu", "formgrader", "assignment-list", "course-list", "create-assignment")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jupyter", nargs="*", help="options for JupyterLab, after --")


def run(args: argparse.Namespace) -> None:
    course = course_folder()
    if not known_labs(course) and find_spec("grader"):  # a checkout that pip or conda installed
        subprocess.run([sys.executable, "-m", "grader.authoring.checkout"], cwd=course)
    for path in copy_missing_labs(course):
        print(f"Your copy: {path.relative_to(course)}", flush=True)
    for folder in sorted((course / OWN_COPIES).glob("*/")):
        with contextlib.suppress(OSError, CourseError):
            if SavedLab.read(folder / f"{folder.name}.ipynb").is_older():
                print(older_copy(folder.name), flush=True)
    put_own_programs_first()

    from jupyterlab.labapp import LabApp

    options = [f"--ServerApp.root_dir={course / OWN_COPIES}"]
    if os.name == "posix":
        if os.geteuid() == 0:
            options.append("--allow-root")
        # Not a login shell, which on some systems resets PATH and so loses `lmcourse`.
        shell = {"shell_command": [os.environ.get("SHELL") or "sh"]}
        options.append(f"--ServerApp.terminado_settings={shell!r}")
    settings = {"page_config_hook": _without_instructors_pages}
    LabApp.initialize_server([*options, *args.jupyter], tornado_settings=settings).start()


def _without_instructors_pages(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    hidden = [f"@jupyter/nbgrader:{name}" for name in _INSTRUCTORS_PAGES]
    return page | {"disabledExtensions": [*page.get("disabledExtensions", []), *hidden]}
