"""The files that students get: the library, the labs with their self-checks, and no answer."""

from collections.abc import Sequence
from pathlib import Path

import course_lib
from course_lib.checks.lab_checks import RELEASED
from course_lib.errors import CourseError
from grader.authoring.build import plain_assignments, require_built
from grader.authoring.colab import colab_copy
from grader.authoring.distribution import SHIPPED, package_files, tree
from grader.authoring.labs import lab_ids, load_lab
from grader.authoring.self_checks import self_check_files, with_index
from grader.course import Course, folder_of

SET_UP = (
    *("course/README.md", "course/Makefile", "course/environment.yml", "course/pyproject.toml"),
    *("course/install.py", "constraints.txt"),
)
CHECKS = f"course_lib/checks/{RELEASED.name}"


def assignments(course: Course) -> list[str]:
    return [*lab_ids(course.directory), *plain_assignments(course.directory)]


def handout_files(course: Course, names: Sequence[str], address: str = "") -> dict[str, bytes]:
    """The hand-out's files, by their paths in it. Its Colab copies will fetch it from `address`."""
    if unknown := [name for name in names if name not in assignments(course)]:
        known = ", ".join(assignments(course))
        raise CourseError(f"There is no lab {unknown[0]!r} here. The labs are: {known}.")
    files = {Path(name).name: (SHIPPED / name).read_bytes() for name in SET_UP}
    files |= {p: content for p, content in package_files(course_lib).items() if CHECKS not in p}
    for name in names:
        require_built(course, name)
        files |= tree(folder_of(course.directory, "release", name), f"release/{name}")
    # This replaces the whole library, so earlier labs need their self-checks too.
    for id in lab_ids(course.directory):
        try:
            lab = load_lab(course.directory, id)
            checks = with_index(lab, self_check_files(lab))
        except (CourseError, FileNotFoundError):
            if id in names:
                raise
            continue  # a lab that is still being written
        files |= {f"{CHECKS}/{id}/{name}": text.encode() for name, text in checks.items()}
        if id in names:
            files[f"colab/{id}.ipynb"] = colab_copy(lab.release / f"{id}.ipynb", id, address)
    return files
