"""The folders that hold students' work, and `records/`, which belongs with the gradebook.

Nothing in them is a hidden file, since copying a folder often leaves those out.
"""

import hashlib
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.times import read_time

RECORDS = Path("records")
SEED_FILE = RECORDS / "secret-seed.txt"
TIMESTAMP = "timestamp.txt"
EXCHANGE_FILES = (TIMESTAMP, "submission_secret.txt")


def secret_seed(root: Path, first: str = "") -> int:
    """The seed of the hidden inputs. It is drawn once, so that a regrade meets the same ones."""
    path = root / SEED_FILE
    if not path.exists():
        write_atomically(root / RECORDS / ".gitignore", "*\n")
        with FileLock(root / RECORDS / ".lock"):
            if not path.exists():
                write_atomically(path, f"{first or secrets.randbits(96)}\n")
    try:
        return int(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise CourseError(f"{path} should hold one whole number. Restore it.") from None


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")


def files_in(folder: Path) -> list[Path]:
    """A folder's files, with notebooks first. Links are left out: one could point at a solution."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_system_file(name)]
        found += [Path(parent, name) for name in names if not is_system_file(name)]
    regular = (path for path in found if path.is_file() and not path.is_symlink())
    return sorted(regular, key=lambda path: (".ipynb" not in path.name.lower(), path))


def digest_of(folder: Path) -> str:
    return digest_of_files(
        {str(path.relative_to(folder)): path for path in sorted(files_in(folder))}
    )


def digest_of_files(files: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for name, path in files.items():
        digest.update(os.fsencode(name))
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def timestamp_of(folder: Path) -> datetime | None:
    """When a submission says that it was handed in. As in nbgrader, no zone means UTC."""
    path = folder / TIMESTAMP
    if not path.is_file() or path.is_symlink():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(200).strip()
    try:
        return read_time(text, default_zone="UTC")
    except CourseError as error:
        raise CourseError(f"{TIMESTAMP} holds no date that can be trusted: {error}") from None


def trusted_timestamp(folder: Path) -> datetime | None:
    with suppress(CourseError):  # grading flags the file
        return timestamp_of(folder)
    return None
