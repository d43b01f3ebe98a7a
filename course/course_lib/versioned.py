"""JSON that carries a `format_version`. All of it is read and written here."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from course_lib.errors import CourseError
from course_lib.files import write_atomically

T = TypeVar("T")
_adapter: Any = cache(TypeAdapter)


class Damaged(CourseError):
    """What was stored is not what its format says."""


def require_known_version(stored: int, known: int, where: object) -> None:
    if stored > known:
        raise CourseError(f"{where} was written by a newer release. Upgrade.")


def parse(text: str | bytes, kind: type[T], version: int, where: object) -> T:
    """`kind` is a dataclass, whose defaults stand for the fields that earlier versions lack."""
    try:
        content = json.loads(text)
        require_known_version(content.pop("format_version", 0), version, where)
        return _adapter(kind).validate_python(content)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        if isinstance(error, CourseError):
            raise
        raise Damaged(f"{where} is damaged, or is another kind of file.") from error


def load(path: Path, kind: type[T], version: int) -> T:
    return parse(path.read_bytes(), kind, version, path)


def dumps(value: Any, version: int) -> str:
    return json.dumps({"format_version": version, **asdict(value)}, indent=1, default=str) + "\n"


def save(path: Path, value: Any, version: int) -> None:
    write_atomically(path, dumps(value, version))
