"""Taking markers' files into the gradebook. What would replace another's mark is left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from grader.authoring.rubrics import Question
from grader.results.marking.marks_file import ItemEdit, MarkEdit, MarksFile
from grader.results.marks import Mark
from grader.store.rubric_marks import MergedMark, RubricItem, RubricMark, RubricMarks, current_mark

AnyEdit = TypeVar("AnyEdit", MarkEdit, ItemEdit)


@dataclass
class MergeSummary:
    merged: int = 0
    item_changes: dict[tuple[str, str], RubricItem] = field(default_factory=dict)
    clashes: list[str] = field(default_factory=list)  # for the instructor to settle
    outdated: list[str] = field(default_factory=list)  # marks for work that no longer counts


class Merge:
    """Takes markers' files in.

    It applies their rubric changes to `questions`, and does not commit.
    """

    def __init__(
        self,
        questions: Mapping[str, Question],
        marks: Sequence[Mark],
        rubric_marks: RubricMarks,
        overrule: bool,
    ) -> None:
        self.questions, self.rubric_marks, self.overrule = questions, rubric_marks, overrule
        self.cells = {
            (mark.student, name): mark.cells[name]
            for mark in marks
            for name in questions.keys() & mark.cells.keys()
        }
        self.outcome = MergeSummary()

    def take(self, files: Sequence[MarksFile]) -> MergeSummary:
        item_edits = [(file, edit) for file in files for edit in file.rubric]
        for file, item_edit in _newest(item_edits, lambda edit: (edit.question, edit.name)):
            self._take_item(file, item_edit)
        edits = [(file, edit) for file in files for edit in file.marks]
        for file, edit in _newest(edits, lambda edit: (edit.student, edit.question)):
            self._take_mark(file, edit)
        return self.outcome

    def _take_item(self, file: MarksFile, edit: ItemEdit) -> None:
        question, key = self.questions.get(edit.question), f"{file.browser} {edit.name}"
        if not question or edit.time <= self.rubric_marks.item_edits(question.id).get(key, -1):
            return
        now = question.items.get(edit.name)
        if now and now not in (edit.item, *edit.seen) and not self.overrule:
            self.outcome.clashes.append(
                f"{question.title}: the rubric has ({now.points:g}) {now.text!r}, but "
                f"{_who(file.marker)} made it ({edit.item.points:g}) {edit.item.text!r}."
            )
            return
        self.rubric_marks.note_item_edit(question.id, key, edit.time)
        if now != edit.item:
            question.items[edit.name] = edit.item
            self.outcome.item_changes[question.id, edit.name] = edit.item

    def _take_mark(self, file: MarksFile, edit: MarkEdit) -> None:
        key, question = (edit.student, edit.question), self.questions.get(edit.question)
        where = f"{question.title if question else edit.question}, {edit.student}"
        cell = self.cells.get(key)
        if not question or not cell or cell.answer != edit.answer:
            why = "has changed since" if cell else "is not graded now"
            self.outcome.outdated.append(f"{where}: {_who(file.marker)} marked work that {why}.")
            return
        record = self.rubric_marks.record(*key, cell)
        now, merged = current_mark(record, cell), record.merged if record else {}
        if edit.time <= merged.get(file.browser, -1):
            return
        new = edit.mark
        given = new or RubricMark([], 0.0, edit.comment)
        if new and (unknown := set(new.met) - question.items.keys()):
            lost = f"the rubric item {min(unknown)}, which is gone"
            self.outcome.outdated.append(f"{where}: {_who(file.marker)} used {lost}.")
            return
        author = record if record and record.is_all_of(cell) else None
        is_own = author and author.browser == file.browser
        as_found = now == edit.was and cell.comment == edit.comment_was
        if not (as_found or (now and now == new) or is_own or self.overrule):
            self.outcome.clashes.append(
                f"{where}: it has {_told(question, now, cell.comment)} from "
                f"{_who(author.marker) if author else 'formgrader'}, "
                f"but {file.marker or 'this file'} gave "
                f"{_told(question, new, given.comment)}."
            )
            return
        record = MergedMark(
            **vars(given),
            score=question.score(given.met, given.extra) if new else None,
            marker=file.marker,
            browser=file.browser,
            merged=merged | {file.browser: edit.time},
        )
        self.rubric_marks.give(*key, cell, record)
        self.cells[key] = replace(cell, typed=record.score, comment=record.comment)
        self.outcome.merged += 1


def _newest(
    edits: Iterable[tuple[MarksFile, AnyEdit]], subject: Callable[[AnyEdit], tuple[str, str]]
) -> Iterable[tuple[MarksFile, AnyEdit]]:
    """Each browser's latest edit of each subject, in whatever order its files were named."""
    by_time = sorted(edits, key=lambda entry: entry[1].time)
    return {(file.browser, subject(edit)): (file, edit) for file, edit in by_time}.values()


def _who(marker: str) -> str:
    return marker or "the marking page"


def _told(question: Question, rubric_mark: RubricMark | None, comment: str) -> str:
    if rubric_mark is None:
        return f"the comment {comment!r}" if comment else "no mark"
    reasons = [*rubric_mark.met, repr(comment)] if comment else rubric_mark.met
    score = f"{question.score(rubric_mark.met, rubric_mark.extra):g} of {question.points:g}"
    return f"{score} ({', '.join(reasons)})" if reasons else score
