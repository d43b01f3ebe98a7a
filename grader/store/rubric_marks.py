"""Which rubric items each answer met. The gradebook's score is the mark; this is its reason."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from nbgrader.api import Gradebook

from course_lib.errors import CourseError
from grader.bridge.gradebook import find_submission
from grader.store.ledger import CellMark, Ledger
from grader.store.records import Records


@dataclass(frozen=True)
class RubricItem:
    points: float
    text: str


@dataclass
class Rubric:
    points: float  # the most that the question can get
    items: dict[str, RubricItem]  # by name

    def score(self, met: Collection[str], extra: float) -> float:
        total = sum(item.points for name, item in self.items.items() if name in met) + extra
        return round(min(max(total, 0.0), self.points), 4)


@dataclass(frozen=True)
class RubricMark:
    met: list[str]  # the names of rubric items, sorted
    extra: float  # points beside the items'; all of them, for a mark typed in formgrader
    comment: str


@dataclass(frozen=True)
class MergedMark:
    """The rubric mark of one answer, as it was merged from a marker's file."""

    met: list[str]
    extra: float
    comment: str
    score: float | None  # what it came to
    marker: str
    browser: str
    merged: dict[str, int] = field(default_factory=dict)  # browser -> its last edit taken in

    def is_all_of(self, cell: CellMark) -> bool:
        """Whether the gradebook still has this score and this comment."""
        return (self.score, self.comment) == (cell.typed, cell.comment)

    def explains(self, cell: CellMark) -> bool:
        """Whether the gradebook's score is still this one. A person may have typed over it."""
        return self.score is not None and self.score == cell.typed


_RUBRIC_MARKS = Records("rubric", MergedMark)  # by student, question and answer
_ITEM_EDITS = Records("rubric-edits", dict)  # by question


class RubricMarks:
    """The rubric marks of one lab. Nothing here commits."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def record(self, student: str, question: str, cell: CellMark) -> MergedMark | None:
        key = json.dumps([student, question, cell.answer], ensure_ascii=False)
        return _RUBRIC_MARKS.get(self.ledger.gradebook, self.ledger.lab, key)

    def give(self, student: str, question: str, cell: CellMark, record: MergedMark) -> None:
        self.ledger.give_mark(student, question, cell.answer, record.score, record.comment)
        key = json.dumps([student, question, cell.answer], ensure_ascii=False)
        _RUBRIC_MARKS.put(self.ledger.gradebook, self.ledger.lab, key, record)

    def item_edits(self, question: str) -> dict[str, int]:
        """The time of the last merged edit of each rubric item, under the key "BROWSER ITEM"."""
        return _ITEM_EDITS.get(self.ledger.gradebook, self.ledger.lab, question) or {}

    def note_item_edit(self, question: str, key: str, time: int) -> None:
        edits = self.item_edits(question) | {key: time}
        _ITEM_EDITS.put(self.ledger.gradebook, self.ledger.lab, question, edits)

    def follow(self, rubrics: Mapping[str, Rubric], only: str | None = None) -> int:
        """Gives every mark, or one student's, the points of its items. Returns how many moved."""
        moved, gradebook, lab = 0, self.ledger.gradebook, self.ledger.lab
        for (student, name, answer), record in _records(gradebook, lab, rubrics):
            score = rubrics[name].score(record.met, record.extra)
            if record.score in (None, score) or only not in (None, student):
                continue
            submission = find_submission(gradebook, lab, student)
            if submission and (graded_version := self.ledger.graded_version(submission)):
                cell = self.ledger.cells(submission, graded_version)[name]
                if cell.answer == answer and record.explains(cell):
                    self.give(
                        student, name, cell, replace(record, score=score, comment=cell.comment)
                    )
                    moved += 1
        return moved


def current_mark(record: MergedMark | None, cell: CellMark) -> RubricMark | None:
    """The mark that a person has given, with its items if it came from a marking page."""
    if record and record.explains(cell):
        return RubricMark(record.met, record.extra, cell.comment)
    return None if cell.typed is None else RubricMark([], cell.typed, cell.comment)


def refuse_lost_items(gradebook: Gradebook, lab: str, rubrics: Mapping[str, Rubric]) -> None:
    for (_, name, _), record in _records(gradebook, lab, rubrics):
        if lost := set(record.met) - rubrics[name].items.keys():
            raise CourseError(
                f"{lab}: marks for {name} use the rubric item {min(lost)}, which the source no "
                "longer has. Put it back, with 0 points if it should not count."
            )


def _records(
    gradebook: Gradebook, lab: str, questions: Collection[str]
) -> Iterator[tuple[list[str], MergedMark]]:
    """The stored rubric marks of these questions, each with its student, question and answer."""
    for key, record in _RUBRIC_MARKS.all(gradebook, lab).items():
        if (place := json.loads(key))[1] in questions:
            yield place, record
