"""What nbgrader's own exchange, a shared folder, does differently here."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from nbgrader.exchange import default
from nbgrader.utils import notebook_hash

from course_lib.files import write_atomically
from grader.course import folder_of

SECRET = "submission_secret.txt"


def every_attempt(
    collect: default.ExchangeCollect, new_folder: Callable[[], Path]
) -> Iterator[tuple[str, Path, bool]]:
    """(student, a copy of an attempt, whether it may count), oldest first.

    nbgrader takes the newest alone. With --before-duedate, its pick need not be the newest.
    """
    picked = {record["username"]: record["timestamp"] for record in collect.src_records}
    names = Path(collect.inbound_path).glob(f"*+{collect.coursedir.assignment_id}+*")
    records = (collect._path_to_record(str(path)) for path in names)
    for record in sorted(records, key=lambda record: record["timestamp"]):
        student, source = record["username"], Path(collect.inbound_path, record["filename"])
        if student not in picked:
            continue
        if collect.check_owner and (owner := _owner(source)) != student:
            collect.log.warning("%s claims to be %s's, but %s owns it.", source, student, owner)
        copy = new_folder() / "copy"
        try:
            if source.is_symlink() or any(path.is_symlink() for path in source.rglob("*")):
                raise RuntimeError("it holds a link, which could lead to the solutions")
            collect.do_copy(str(source), str(copy))
        except (RuntimeError, shutil.Error, PermissionError) as error:
            collect.log.error("%s was not collected: %s", source, error)
            continue
        yield student, copy, record["timestamp"] <= picked[student]
        shutil.rmtree(copy)


def release_pages(release: default.ExchangeReleaseFeedback) -> int:
    """Returns how many students got theirs. One who cannot does not stop the others."""
    course, assignment, released = release.coursedir, release.coursedir.assignment_id, 0
    excluded = course.student_id_exclude.split(",")
    folders = Path(course.root, course.feedback_directory).glob(course.student_id or "*")
    for student in sorted(folder.name for folder in folders if folder.name not in excluded):
        if not (pages := list(folder_of(course, "feedback", assignment, student).glob("*.html"))):
            continue
        submitted = folder_of(course, "submitted", assignment, student)
        path = submitted / SECRET
        if not (secret := path.read_text(errors="replace") if path.is_file() else ""):
            advice = "%s did not hand in through the exchange. Send %s yourself."
            release.log.warning(advice, student, pages[0])
            continue
        named = {page.stem: page for page in pages}
        if len(pages) == 1:  # a student's fetch asks for it under their own notebook's name
            named |= {notebook.stem: pages[0] for notebook in submitted.glob("*.ipynb")}
        for name, page in named.items():
            digest = notebook_hash(secret=secret, notebook_id=name)
            write_atomically(target := Path(release.dest_path, f"{digest}.html"), page.read_bytes())
            shutil.copymode(page, target)
        release.log.info("Released feedback for %s", student)
        released += 1
    return released


def _owner(path: Path) -> str:
    try:
        return path.owner()
    except KeyError:
        return "an unknown user"
