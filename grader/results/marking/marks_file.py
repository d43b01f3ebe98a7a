"""The file that a marking page saves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from course_lib import versioned
from course_lib.checks.finding.notebook_file import storable
from course_lib.errors import CourseError
from grader.authoring.rubrics import ITEM_NAME
from grader.store.rubric_marks import RubricItem, RubricMark

FORMAT_VERSION = 2  # version 1 had no comment without points
MAX_BYTES = 20_000_000


def _on_one_line(text: str) -> str:
    """Puts a rubric item's text on one line, as a mark scheme needs it."""
    for delimiter in ("MARK SCHEME", "BEGIN SOLUTION", "END SOLUTION", "HIDDEN TESTS"):
        text = " ".join(text.split()).replace(delimiter, delimiter.lower())
    return text


def _sound(rubric_mark: RubricMark) -> RubricMark:
    if not abs(rubric_mark.extra) <= 1000:
        raise ValueError
    return RubricMark(
        sorted(set(rubric_mark.met)), rubric_mark.extra, storable(rubric_mark.comment)
    )


Text = Annotated[str, AfterValidator(storable)]
Mark = Annotated[RubricMark, AfterValidator(_sound)]


@dataclass(frozen=True)
class MarkEdit:
    student: Text
    question: Text
    answer: Text  # its digest
    mark: Mark | None  # None leaves the answer unmarked
    was: Mark | None  # as the page found it
    comment_was: Text
    time: int
    comment: Text = ""  # on an answer that has no points yet


@dataclass(frozen=True)
class ItemEdit:
    question: Text
    name: Annotated[str, Field(pattern=f"^{ITEM_NAME.pattern}$")]
    points: Annotated[float, Field(ge=-1000, le=1000)]
    text: Annotated[Text, AfterValidator(_on_one_line), Field(min_length=1)]
    seen: list[RubricItem]  # what the page found, and has saved before
    time: int

    @property
    def item(self) -> RubricItem:
        return RubricItem(round(self.points, 2), self.text)


@dataclass(frozen=True)
class MarksFile:
    lab: Text
    assignment: Text  # the gradebook's id of the lab, which no other course has
    marker: Text
    browser: Text
    marks: list[MarkEdit]
    rubric: list[ItemEdit]


def read_marks_file(path: Path) -> MarksFile:
    if path.stat().st_size > MAX_BYTES:
        raise CourseError(f"{path} is over {MAX_BYTES // 10**6} MB, so it is not a file of marks.")
    try:
        return versioned.load(path, MarksFile, FORMAT_VERSION)
    except versioned.Damaged:
        raise CourseError(
            f"{path} is not a file of marks, or is damaged. Nothing was merged. "
            "Press Save marks on the marking page again."
        ) from None
