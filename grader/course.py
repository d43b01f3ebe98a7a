"""The course in the current folder, as nbgrader's own commands would see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from nbgrader.apps import NbGrader
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from course_lib.errors import CourseError

CONFIG_FILE = "nbgrader_config.py"


@dataclass(frozen=True)
class Course:
    directory: CourseDirectory
    config: Config

    @property
    def root(self) -> Path:
        return Path(self.directory.root)


def open_course() -> Course:
    if not Path(CONFIG_FILE).is_file():
        raise CourseError(
            f"There is no {CONFIG_FILE} here. Go to the course's folder, "
            "or make one with `lmgrader init DIR`."
        )
    app = NbGrader(raise_config_file_errors=True, log_level="WARN")
    try:
        app.load_config_file()
    except Exception as error:
        raise CourseError(f"{CONFIG_FILE} did not load: {error!r}") from error
    return Course(CourseDirectory(config=app.config), app.config)


def folder_of(course: CourseDirectory, step: str, lab: str, student: str = ".") -> Path:
    """A lab's folder in one of nbgrader's steps: "source", "release", "submitted" and so on."""
    return Path(course.format_path(getattr(course, f"{step}_directory"), student, lab))


def notebook_of(course: CourseDirectory, step: str, lab: str, student: str = ".") -> Path:
    return folder_of(course, step, lab, student) / f"{lab}.ipynb"


def students_of(course: CourseDirectory, lab: str, pattern: str = "*") -> list[str]:
    """Everyone with a folder for this lab in submitted/, even if it has no notebook."""
    excluded = course.student_id_exclude.split(",")
    folders = Path(course.root, course.submitted_directory).glob(pattern)
    return sorted(
        folder.name
        for folder in folders
        if folder.name not in excluded and folder_of(course, "submitted", lab, folder.name).is_dir()
    )


@contextmanager
def lab_lock(course: CourseDirectory, lab: str) -> Iterator[None]:
    """The lock for building a lab, grading it or changing its attempts. It is reentrant."""
    lock = FileLock(Path(course.root, f".{lab}.grading.lock"), is_singleton=True)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        raise CourseError(
            f"{lab} is being graded or changed by another process. Try again after that."
        ) from None
    with held:
        yield
