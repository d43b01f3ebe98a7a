"""The page on which one marker marks their share. It is one file, and needs only a browser."""

import base64
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from grader.authoring.labs import Lab
from grader.authoring.rubrics import Question
from grader.grading.elsewhere import documents, other_text
from grader.grading.marked_notebook import boxed
from grader.grading.showing.markdown import remark_html
from grader.grading.showing.sanitising import note
from grader.grading.showing.viewer import Viewer
from grader.grading.submission import SubmissionReader, Work
from grader.results.marking.evidence import outputs_of, relevant
from grader.results.marking.marks_file import FORMAT_VERSION
from grader.results.marking.pictures import Pictures
from grader.results.marks import Mark
from grader.results.pages import render
from grader.store.rubric_marks import RubricMarks, current_mark

MAX_STUDENTS = 500  # on one page, which holds all of their plots
SCRIPTS = ("marking_store.js", "marking_page.js")


@dataclass
class MarkingLoad:
    """What goes on one page."""

    marker: str
    part: int = 0  # from 1, if the marker has several pages
    answers: dict[str, list[str]] = field(default_factory=dict)  # student -> questions


def shares(
    questions: Sequence[str], students: Sequence[str], markers: Sequence[str]
) -> Iterator[MarkingLoad]:
    """Divides the answers equally, with as few markers for each question as possible."""
    mixed = sorted(students, key=lambda student: hashlib.sha256(student.encode()).digest())
    answers = [(question, student) for question in questions for student in mixed]
    for number, marker in enumerate(markers):
        start, end = (len(answers) * place // len(markers) for place in (number, number + 1))
        own: dict[str, list[str]] = {}
        for question, student in answers[start:end]:
            own.setdefault(student, []).append(question)
        entries = [(student, own[student]) for student in mixed if student in own]
        for part, first in enumerate(range(0, len(entries), MAX_STUDENTS), start=1):
            several = len(entries) > MAX_STUDENTS
            yield MarkingLoad(marker, part * several, dict(entries[first : first + MAX_STUDENTS]))


class MarkingPages:
    def __init__(
        self,
        lab: Lab,
        assignment: str,
        questions: Mapping[str, Question],
        marks: Sequence[Mark],
        rubric_marks: RubricMarks,
    ) -> None:
        self.lab, self.assignment = lab, assignment
        self.questions, self.rubric_marks = questions, rubric_marks
        self.marks = {mark.student: mark for mark in marks}
        self.reader, self.pictures = SubmissionReader(lab, {}), Pictures()

    def page(self, share: MarkingLoad, on_student: Callable[[], object]) -> str:
        self.pictures.clear()
        answers: dict[str, list[dict[str, Any]]] = {name: [] for name in self.questions}
        students = []
        for place, (student, names) in enumerate(share.answers.items()):
            mark = self.marks[student]
            work = mark.work(self.reader)
            viewer = Viewer(work.files if work else {})
            on_student()
            texts = {}
            for name in names:
                # A blank answer has its 0 already, unless a person has had a say in it.
                cell, html = mark.cells[name], _answer(work, name, viewer)
                if html or cell.score is None or cell.typed is not None:
                    texts[name] = html or note("No answer.")
            figures = list(outputs_of(work.prose.student_cells, viewer)) if work and texts else []
            for name in texts:
                shown = relevant(self.questions[name], figures)
                answers[name].append(
                    self._student_mark(mark, name) | {"place": place, "shown": shown}
                )
            students.append(
                {
                    "name": f"{mark.name} ({student})" if mark.name else student,
                    "answers": {name: self._packed(html) for name, html in texts.items()},
                    "figures": [
                        {
                            "caption": each.caption,
                            "code": each.code,
                            "html": self._packed(each.html),
                        }
                        for each in figures
                    ],
                }
            )
        marking = {
            "format_version": FORMAT_VERSION,
            "lab": self.lab.id,
            "assignment": self.assignment,
            "marker": share.marker,
            "questions": [self._question(name, found) for name, found in answers.items() if found],
        }
        script = "".join(
            (files("grader") / "templates" / name).read_text("utf-8") for name in SCRIPTS
        )
        return render(
            "marking.html",
            marking=marking,
            students=students,
            pictures=self.pictures.uris,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _student_mark(self, mark: Mark, question: str) -> dict[str, Any]:
        cell = mark.cells[question]
        record = self.rubric_marks.record(mark.student, question, cell)
        rubric_mark = current_mark(record, cell)
        return {
            "student": mark.student,
            "digest": cell.answer,
            "mark": rubric_mark and vars(rubric_mark),
            "comment": cell.comment,
            "browser": record.browser if record and record.is_all_of(cell) else "",
            "merged": record.merged if record else {},
            "earlier": cell.earlier
            and {key: getattr(cell.earlier, key) for key in ("score", "comment", "text")},
        }

    def _question(self, name: str, answers: list[dict[str, Any]]) -> dict[str, Any]:
        question, viewer = self.questions[name], Viewer()
        return {
            "id": name,
            "title": question.title,
            "points": question.points,
            "prompt": self._packed(viewer.text(question.prompt)),
            "model": self._packed(viewer.text(question.model) + viewer.markdown(question.notes)),
            "items": [
                {"name": key, **vars(item), "html": remark_html(item.text)}
                for key, item in question.items.items()
            ],
            "merged": self.rubric_marks.item_edits(name),
            "answers": answers,
        }

    def _packed(self, html: str) -> str:
        return boxed(self.pictures.taken_from(html))


def _answer(work: Work | None, question: str, viewer: Viewer) -> str:
    if not work:
        return note("The submitted file cannot be read now. Formgrader shows this answer.")
    html = viewer.answer(work.prose, question)
    if not html and (found := other_text(work, question)):
        html = note(
            "Nothing is under this question. The answer may be in the student's other text:"
        )
        html += "".join(map(viewer.added, found))
    return html + "".join(viewer.document(name, path) for name, path in documents(work).items())
