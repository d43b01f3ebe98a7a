"""A student's own copies of the labs, in my-labs/."""

import json
import os
from pathlib import Path

from course_lib.checks.lab_checks import known_labs
from course_lib.checks.saved import COPIED_FROM
from course_lib.errors import CourseError
from course_lib.files import write_atomically

RELEASE, OWN_COPIES = "release", "my-labs"


def course_folder() -> Path:
    """The current folder or one above it: a terminal in JupyterLab may open in any of them."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / RELEASE).is_dir() or (folder / OWN_COPIES).is_dir():
            return folder
    raise CourseError(f"There is no {RELEASE}/ here. Run this in the course's folder.")


def find_notebook(name: str) -> Path:
    """Finds a student's notebook from a file's name, or a lab's such as lab1."""
    here = Path.cwd()
    folders = [here, *(folder / OWN_COPIES for folder in (here, *here.parents))]
    folders.append(Path(os.environ.get("JUPYTER_SERVER_ROOT", here)))
    for folder in folders:
        for path in (name, f"{name}.ipynb", f"{name}/{Path(name).name}.ipynb"):
            if (folder / path).is_file():
                return folder / path
    others = (path for folder in folders for path in sorted((folder / name).glob("*.ipynb")))
    if paths := [f'"{path}"' for path in dict.fromkeys(others)]:
        raise CourseError(f"There is no {name}.ipynb. Name the file: {' or '.join(paths)}")
    raise CourseError(f"There is no notebook {name}, here or in {OWN_COPIES}/.")


def copy_missing_labs(course: Path) -> list[Path]:
    """Copies the labs that the student lacks. A file that is already there is never touched."""
    copied = []
    for source in sorted((course / RELEASE).glob("*/**/*")):
        inside = source.relative_to(course / RELEASE)
        copy = course / OWN_COPIES / inside
        if source.is_file() and not copy.exists() and not any(p[0] == "." for p in inside.parts):
            write_atomically(copy, source.read_bytes())
            note_version(copy)
            copied.append(copy)
    return copied


def note_version(copy: Path) -> None:
    """Record which wording of its lab this copy has, if it is a lab's notebook."""
    if copy.suffix == ".ipynb" and (lab := known_labs(copy.parent).get(copy.stem)):
        write_atomically(copy.with_name(COPIED_FROM), json.dumps(lab.wording))
