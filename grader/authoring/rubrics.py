"""A lab's written questions with their rubrics, which stand in the source notebook alone."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbgrader.coursedir import CourseDirectory

from course_lib.checks.finding.notebook_file import Cell, read_cells
from course_lib.checks.finding.written import describe
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.labs import Lab, grade_id, read_notebook
from grader.course import notebook_of
from grader.store.rubric_marks import Rubric, RubricItem

BEGIN, END = "=== BEGIN MARK SCHEME ===", "=== END MARK SCHEME ==="
ITEM_NAME = re.compile(r"[\w-]+")
_REGION = re.compile(r"^.*BEGIN MARK SCHEME.*\n((?s:.*?))^.*END MARK SCHEME.*$", re.M)
_ITEM = re.compile(rf"[-*] +({ITEM_NAME.pattern}) *\(([-+]?\d*\.?\d+)\): *(\S.*)")
_STATED_POINTS = re.compile(r"\((\d+(?:\.\d+)?) points?\)")
_SHOW = "Show:"


@dataclass
class Question(Rubric):
    id: str
    title: str
    prompt: Cell
    model: Cell  # the model answer
    notes: str = ""  # for markers only
    show: list[str] = field(default_factory=list)  # bits of the code whose outputs matter here


def load_questions(course: CourseDirectory, lab: Lab) -> dict[str, Question]:
    """Reads the lab's questions with their rubrics, by grade id."""
    cells = read_cells(source := notebook_of(course, "source", lab.id))
    titles = describe(cells, lab.questions)["questions"]
    questions = {}
    for prompt, cell in zip([Cell("markdown", "", "", None), *cells], cells, strict=False):
        if (name := cell.grade_id) in lab.questions:
            answer = _REGION.sub("", cell.source).strip()
            if re.search("(BEGIN|END) MARK SCHEME", answer):
                raise CourseError(f"In {source}, {name}'s mark scheme needs {BEGIN} and {END}.")
            model = Cell(cell.kind, answer, name, None, cell.attachments)
            question = Question(lab.questions[name], {}, name, titles[name]["title"], prompt, model)
            _read_scheme(question, "".join(_REGION.findall(cell.source)), source)
            questions[name] = question
    return questions


def _read_scheme(question: Question, scheme: str, source: Path) -> None:
    for line in map(str.strip, scheme.split("\n")):
        if (item := _ITEM.fullmatch(line)) and item[1] not in question.items:
            question.items[item[1]] = RubricItem(float(item[2]), item[3])
        elif line.startswith(("- ", "* ")):
            raise CourseError(
                f"In {source}, {question.id}'s mark scheme has the line {line!r}. Write an item "
                "as `- name (points): text`, with a name that no other item of the question has."
            )
        elif line.startswith(_SHOW):
            question.show += filter(None, map(str.strip, line.removeprefix(_SHOW).split(",")))
        else:
            question.notes += line + "\n"


def points_at_odds(questions: Iterable[Question]) -> Iterator[str]:
    """Warns of questions whose points, heading and rubric disagree.

    It does not refuse them, since lowering a marked question's points passes through that state.
    """
    for question in questions:
        worth = f"{question.title} is worth {question.points:g}"
        stated = _STATED_POINTS.search(question.prompt.source.strip().partition("\n")[0])
        if stated and float(stated[1]) != question.points:
            yield f"{worth}, but its heading tells students {stated[1]}."
        best = round(sum(max(item.points, 0) for item in question.items.values()), 6)
        if 0 < best < question.points:
            yield f"{worth}, but its rubric's items add up to only {best:g}."


def amend_rubrics(source: Path, changes: Mapping[tuple[str, str], RubricItem]) -> None:
    """Changes or adds these items, by (grade id, name), and leaves the rest as it is."""
    notebook = read_notebook(source)
    for (question, name), item in changes.items():
        (cell,) = (cell for cell in notebook.cells if grade_id(cell) == question)
        if not _REGION.search(cell.source):
            cell.source += f"\n\n{BEGIN}\n\n\n{END}"
        cell.source = _with_item(cell.source, name, f"- {name} ({item.points:g}): {item.text}")
    write_atomically(source, nbformat.writes(notebook) + "\n")


def _with_item(text: str, name: str, line: str) -> str:
    lines = text.split("\n")
    start = next(n for n, each in enumerate(lines) if "BEGIN MARK SCHEME" in each)
    matches = ((n, _ITEM.fullmatch(each.strip())) for n, each in enumerate(lines) if n > start)
    places = {item[1]: n for n, item in matches if item}
    if name in places:
        lines[places[name]] = line
    else:
        lines.insert(max(places.values(), default=start + (not lines[start + 1])) + 1, line)
    return "\n".join(lines)
