"""`verdict.json`: how one submission was judged. It is written last, so it marks completion."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from course_lib import versioned

FORMAT_VERSION = 2
FILE_NAME = "verdict.json"


@dataclass(frozen=True)
class ExerciseVerdict:
    share: float
    points: float  # when it was graded. The gradebook has today's
    written: bool
    mistakes: list[str]
    cause: str
    mistake_titles: dict[str, str] = field(default_factory=dict)  # since version 2


@dataclass(frozen=True)
class Verdict:
    status: str  # "graded" or "ungradable"
    cause: str
    file: str  # the submitted file that was used
    submission_digest: str
    grader_digest: str
    exercises: dict[str, ExerciseVerdict] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)  # reasons for a person to look


def load(folder: Path) -> Verdict | None:
    """Reads a verdict. Returns None if it is missing or damaged, and so needs grading again."""
    with suppress(FileNotFoundError, versioned.Damaged):
        return versioned.load(folder / FILE_NAME, Verdict, FORMAT_VERSION)
    return None


def save(folder: Path, verdict: Verdict) -> None:
    versioned.save(folder / FILE_NAME, verdict, FORMAT_VERSION)
