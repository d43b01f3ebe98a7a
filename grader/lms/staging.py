"""Unpacking a download aside, a folder for each attempt, before the course is changed."""

import errno
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from course_lib.errors import CourseError
from grader.lms.archive import MAX_BYTES, MAX_FILE_BYTES, Entry, entries_inside, shortened
from grader.lms.layouts import OwnedFile
from grader.store.folders import EXCHANGE_FILES
from grader.store.history import FOLDER, Attempt

_UPLOADED_AGAIN = re.compile(r"(?:-\d+)+(?=\.\w+$)")  # Canvas makes lab1.ipynb into lab1-1.ipynb
_MAX_PATH_BYTES = 1000


class StagingArea:
    def __init__(self, root: Path, unplaced: list[str]) -> None:
        self.root, self.unplaced, self.written = root, unplaced, 0
        self.numbers = itertools.count()

    def unpack(self, files: list[OwnedFile]) -> dict[Path, Attempt]:
        """One owner's attempts, oldest first, by the folder that each is in."""
        return dict(map(self._unpack_attempt, _attempts(files)))

    def _unpack_attempt(self, attempt: list[OwnedFile]) -> tuple[Path, Attempt]:
        (folder := self.root / str(next(self.numbers))).mkdir()
        for placed in attempt:
            for file in self._files(placed):
                self.written += file.size
                if self.written > MAX_BYTES:
                    raise CourseError(f"The download unpacks to over {MAX_BYTES // 10**6:,} MB.")
                if objection := _objection(placed, file) or _write(file, folder):
                    self.unplaced.append(f"{placed.origin.number}'s {file.path}: {objection}")
        # Canvas returns feedback under the name of an upload: best the notebook's.
        notebooks = [placed for placed in attempt if placed.file.path.lower().endswith(".ipynb")]
        written = max(placed.file.time for placed in attempt)
        return folder, Attempt(origin=(notebooks or attempt)[-1].origin, downloaded=written)

    def _files(self, placed: OwnedFile) -> Iterator[Entry]:
        file = placed.file
        if file.path.lower().endswith(".zip") and not _objection(placed, file):
            try:
                inner = entries_inside(file)
                for entry in inner:
                    entry.read()  # one student's bad zip must not stop the class
                yield from inner
                return
            except CourseError as error:
                self.unplaced.append(f"{placed.origin.number}'s zip was kept unopened: {error}")
        yield file


def _attempts(files: list[OwnedFile]) -> list[list[OwnedFile]]:
    """Splits a student's files into attempts. Merged downloads can hold a resubmission too."""
    attempts: list[dict[str, OwnedFile]] = [{}]
    for placed in sorted(files, key=lambda placed: placed.origin.upload):
        upload, path = placed.origin.upload, placed.file.path
        name = _UPLOADED_AGAIN.sub("", path) if upload else f"{len(attempts[-1])} {path}"
        if name in attempts[-1]:
            attempts.append({})
        attempts[-1][name] = placed
    return [list(attempt.values()) for attempt in attempts]


def _objection(placed: OwnedFile, file: Entry) -> str:
    if file.is_link:
        return "it is a link"
    if file.size > MAX_FILE_BYTES:
        return f"it is over {MAX_FILE_BYTES // 10**6} MB"
    if file.path in EXCHANGE_FILES and placed.origin.source != FOLDER:
        return "nbgrader keeps that name for itself"
    if not {".", ".."}.isdisjoint(file.parts):  # what is left of `name_1_2_..` or `...zip`
        return "no file can have that name"
    return ""


def _write(file: Entry, folder: Path) -> str:
    """Writes one file. If that fails, it returns the reason."""
    inside = Path(*map(shortened, file.parts))
    if len(bytes(inside)) > _MAX_PATH_BYTES:
        return "it lies too deep in folders"
    target, content = folder / inside, file.read()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        while target.exists():
            target = target.with_stem(f"{target.stem} (copy)")
        target.write_bytes(content)
    except (NotADirectoryError, FileExistsError):
        return "a file has its folder's name"
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ):
            raise
        return "this disk cannot store that name"
    return ""
