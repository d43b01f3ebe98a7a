"""The files of a download, be it a zip, a folder or one notebook. Limits are checked first."""

import hashlib
import io
import re
import stat
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from course_lib.checks.finding.notebook_file import storable
from course_lib.errors import CourseError
from grader.store.folders import is_system_file

MAX_FILES, MAX_BYTES = 50_000, 2_000_000_000
MAX_FILE_BYTES = 100_000_000  # also the limit for all that one student's own zip holds
MAX_NAME_BYTES = 200  # file systems allow 255, and a copy's name is longer
_UTF8_NAMES = 0x800


@dataclass(frozen=True)
class Entry:
    parts: tuple[str, ...]
    size: int
    read: Callable[[], bytes]
    is_link: bool = False
    time: float = 0.0  # when it was last written

    @property
    def path(self) -> str:
        return "/".join(self.parts)


def entries_of(path: Path) -> list[Entry]:
    if path.is_dir():
        files = (file for file in sorted(path.rglob("*")) if file.is_symlink() or file.is_file())
        entries = [_on_disk(file, str(file.relative_to(path))) for file in files]
        return _within_limits(path.name, entries, MAX_BYTES)
    if not path.is_file():
        raise CourseError(f"There is no file or folder {path}.")
    if path.suffix.lower() == ".ipynb":
        return [_on_disk(path.resolve(), path.name)]
    return _unzipped(path.name, path, MAX_BYTES)


def entries_inside(inner_zip: Entry, limit: int = MAX_FILE_BYTES) -> list[Entry]:
    """The files of a zip inside the download, as if it had been unpacked into a folder."""
    *top, name = inner_zip.parts
    entries = _unzipped(name, io.BytesIO(inner_zip.read()), limit)
    return [replace(entry, parts=(*top, name[:-4], *entry.parts)) for entry in entries]


def shortened(name: str, limit: int = MAX_NAME_BYTES) -> str:
    """Shortens a name to `limit` bytes.

    It keeps its ending, and stays different from all others.
    """
    spelled = name.encode()
    if len(spelled) <= limit:
        return name
    start, end = (part.decode(errors="ignore") for part in (spelled[: limit - 40], spelled[-30:]))
    return f"{start}-{hashlib.sha256(spelled).hexdigest()[:8]}-{end}"


def _on_disk(file: Path, name: str) -> Entry:
    facts = file.lstat()
    return Entry(_parts(name), facts.st_size, file.read_bytes, file.is_symlink(), facts.st_mtime)


def _unzipped(name: str, file: Path | io.BytesIO, limit: int) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError):
        raise CourseError(f"{name} is not a zip file, or was cut short.") from None
    entries = []
    for info in archive.infolist():
        # Canvas and macOS write UTF-8 names without saying so.
        spelled = info.filename.encode("utf-8" if info.flag_bits & _UTF8_NAMES else "cp437")
        path = spelled.decode(errors="replace").replace("\\", "/")
        if re.match(r"/|[A-Za-z]:", path) or ".." in path.split("/"):
            raise CourseError(f"{name} is refused: {path!r} would land outside its folder.")
        if not path.endswith("/"):
            # zipfile never reads past an entry's declared size, so the sizes can be trusted.
            read, link = partial(_read, archive, info), stat.S_ISLNK(info.external_attr >> 16)
            written = time.mktime((*info.date_time, 0, 0, -1))
            entries.append(Entry(_parts(path), info.file_size, read, link, written))
    return _within_limits(name, entries, limit)


def _read(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(info) as file:
            return file.read(info.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise CourseError(f"{info.filename!r} is damaged or encrypted: {error}") from error


def _parts(path: str) -> tuple[str, ...]:
    # macOS spells é as two characters, and other systems as one.
    return Path(unicodedata.normalize("NFC", storable(path))).parts


def _within_limits(name: str, entries: list[Entry], limit: int) -> list[Entry]:
    kept = [entry for entry in entries if entry.parts and not any(map(is_system_file, entry.parts))]
    if len(kept) > MAX_FILES or sum(entry.size for entry in kept) > limit:
        raise CourseError(
            f"{name} is refused: it unpacks to more than {limit // 10**6:,} MB "
            f"or {MAX_FILES:,} files."
        )
    return kept
