"""Finding the written answers, also in a notebook that has lost its metadata."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypedDict

from course_lib.checks.finding.notebook_file import Cell

TEXT_STUB = "YOUR ANSWER HERE"
MAX_GIVEN_LINES = 2000  # a longer cell is the student's own, and is not compared
QUESTION_HEADING = re.compile(r"\s*#+ *(Question \d+)\b")


class QuestionText(TypedDict):
    title: str
    prompt: str


class ReleasedText(TypedDict):
    """One version of a lab as it was handed out. A text is kept as the digests of its lines."""

    questions: dict[str, QuestionText]  # by grade id
    prose: list[str]
    code: list[str]


@dataclass(frozen=True)
class StudentCell:
    """What one cell of a student's notebook is."""

    cell: Cell
    origin: Literal["given", "edited", "own"]
    question: str  # the grade id of the question that it asks or answers, or ""
    added: str  # what the student wrote in it
    original: str = ""  # for an edited cell, the digests of the lines that it was given with


@dataclass(frozen=True)
class Written:
    student_cells: list[StudentCell]  # one for each cell
    questions: list[str]  # grade ids

    @cached_property
    def answers(self) -> dict[str, str]:
        """An unanswered question has ""."""
        return {
            name: "\n\n".join(part.added for part in self.parts(name)) for name in self.questions
        }

    @property
    def loose(self) -> list[StudentCell]:
        """Prose of the student's own that is under no question."""
        prose = (each for each in self.student_cells if each.cell.kind != "code")
        return [each for each in prose if each.added and not each.question]

    def parts(self, question: str) -> list[StudentCell]:
        """The cells that make up an answer. One that was duplicated counts once."""
        parts = (each for each in self.student_cells if each.question == question and each.added)
        return list({each.added: each for each in parts}.values())


def describe(release: Sequence[Cell], questions: Collection[str]) -> ReleasedText:
    """All that `find_written` needs to know of a released notebook, as plain JSON values."""
    wording = ReleasedText(questions={}, prose=[], code=[])
    above = ""
    for cell in release:
        if cell.grade_id in questions:
            heading = QUESTION_HEADING.match(above)
            title = heading[1] if heading else cell.grade_id
            wording["questions"][cell.grade_id] = QuestionText(
                title=title, prompt=line_digests(above)
            )
            above = ""
        elif cell.kind == "code":
            wording["code"].append(line_digests(cell.source))
        else:
            wording["prose"].append(line_digests(cell.source))
            above = cell.source
    return wording


def find_written(cells: Sequence[Cell], versions: Sequence[ReleasedText]) -> Written:
    """Finds the written answers. `versions` are the lab's texts so far, with today's first."""
    questions = versions[0]["questions"]
    asked = [
        (name, question)
        for version in reversed(versions)
        for name, question in version["questions"].items()
        if name in questions
    ]
    by_prompt = {question["prompt"]: name for name, question in asked}
    by_title = {question["title"]: name for name, question in asked}
    prose = dict.fromkeys(text for version in versions for text in version["prose"])
    code = dict.fromkeys(text for version in versions for text in version["code"])

    student_cells, current = [], ""
    for cell in cells:
        text = cell.source.replace(TEXT_STUB, "").strip()
        if cell.grade_id in questions:
            current = cell.grade_id
            student_cells.append(StudentCell(cell, "own", current, text))
            continue
        original = _original(text, code if cell.kind == "code" else prose)
        heading = (
            QUESTION_HEADING.match(text) if cell.kind != "code" or _is_comments(text) else None
        )
        if original in by_prompt and original:
            current = by_prompt[original]
        elif heading and heading[1] in by_title:
            current = by_title[heading[1]]
        elif original or cell.grade_id:
            current = ""
        if not original:
            student_cells.append(StudentCell(cell, "own", current, text))
        elif original == line_digests(text):
            student_cells.append(StudentCell(cell, "given", current, ""))
        else:
            student_cells.append(
                StudentCell(cell, "edited", current, _without(original, text), original)
            )
    return Written(student_cells, list(questions))


def _original(text: str, given: Collection[str]) -> str:
    """The given text that this one is, or was made from; "" if it is the student's own."""
    digests = line_digests(text) if text.count("\n") < MAX_GIVEN_LINES else ""
    if not digests or digests in given:
        return digests
    lengths = dict(zip(digests.split(), map(len, _lines(text)), strict=True))
    first = digests.split()[0]

    def kept(candidate: str) -> int:
        return sum(lengths.get(line, 0) for line in set(candidate.split()))

    def is_source(candidate: str) -> bool:
        same_start = candidate.startswith(first) and (text[0] == "#" or lengths[first] > 30)
        # An answer may quote a line or two of a longer text.
        most_of_it = len(lengths.keys() & candidate.split()) > len(set(candidate.split())) / 2
        return same_start or (most_of_it and kept(candidate) > sum(lengths.values()) / 2)

    return max(filter(is_source, given), key=kept, default="")


def _without(original: str, text: str) -> str:
    known = set(original.split())
    return "\n".join(line for line in text.split("\n") if line_digests(line) not in known).strip()


def _is_comments(code: str) -> bool:
    return all(line.startswith("#") for line in _lines(code))


def _lines(text: str) -> list[str]:
    """A text's lines with their spacing evened out, since editors change it unasked."""
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def line_digests(text: str) -> str:
    return " ".join(hashlib.sha256(line.encode()).hexdigest()[:8] for line in _lines(text))
