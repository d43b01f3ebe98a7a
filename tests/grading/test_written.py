"""Written answers are found wherever they were typed, in any version that was handed out."""

import json
import shutil
import tarfile
from dataclasses import replace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from course_lib.checks.finding.notebook_file import Cell, read_cells
from course_lib.checks.finding.written import describe, find_written
from course_lib.errors import CourseError
from grader.authoring.handed_out import FOLDER, remember_release
from grader.grading.elsewhere import answer_digest, may_be_answered, other_text
from grader.grading.showing.viewer import MAX_MARKUP, MAX_OUTPUTS, Viewer
from grader.grading.submission import SubmissionReader
from rich_notebook import LAB, QUESTIONS, demonstration, plot
from support import LABS, ROOT, as_bytes, cell, solved, submit

FIRST, SECOND = QUESTIONS[:2]
BLANK = dict.fromkeys(QUESTIONS, "")


@pytest.fixture
def lab(tmp_path):
    release = shutil.copytree(LABS[LAB].release, tmp_path / "release" / LAB)
    return replace(LABS[LAB], root=tmp_path, release=release)


def read(lab, content):
    return SubmissionReader(lab, {}).read(submit(lab.root, "student", LAB, content).parent)


def prompt(content, question):
    return content.cells[content.cells.index(cell(content, question)) - 1]


def in_the_answer(content):
    cell(content, SECOND).source += "\n\nMine."


def in_the_prompt(content):
    prompt(content, SECOND).source += "\n\nMine."


def in_a_new_cell(content):
    content.cells.insert(content.cells.index(cell(content, SECOND)), new_markdown_cell("Mine."))


def as_a_comment(content):
    content.cells.insert(content.cells.index(cell(content, SECOND)) + 1, new_code_cell("# Mine."))


def as_code(content):
    cell(content, SECOND).update(new_code_cell("print('Mine.')"))


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize(
    "write", [in_the_answer, in_the_prompt, in_a_new_cell, as_a_comment, as_code]
)
def test_the_grader_and_the_student_find_the_same_answer(lab, write, stripped):
    content = solved(LAB)
    write(content)
    for each in content.cells * stripped:
        each.metadata = {}
    work = read(lab, content)
    assert "Mine." in work.written[SECOND] and len(work.written[SECOND]) < 20
    assert work.written | {SECOND: ""} == BLANK and not work.prose.loose
    wording = json.loads(json.dumps(describe(read_cells(lab.release / f"{LAB}.ipynb"), QUESTIONS)))
    assert find_written(work.cells, [wording]).answers == work.written


def test_text_typed_into_the_labs_own_prose_is_not_overlooked(lab):
    content = solved(LAB)
    content.cells[0].source += "\n\nMy answers are here."
    assert [each.added for each in other_text(read(lab, content), FIRST)] == [
        "My answers are here."
    ]


def test_an_answer_that_only_quotes_the_lab_is_still_an_answer(lab):
    content = solved(LAB)
    quoted = max(content.cells[0].source.split("\n"), key=len)
    content.cells.insert(content.cells.index(cell(content, SECOND)), new_markdown_cell(quoted))
    assert read(lab, content).written[SECOND] == quoted


def test_every_version_that_was_handed_out_is_recognised(lab):
    versions = [solved(LAB, **{FIRST: "Mine."}) for _ in range(3)]
    for number, content in enumerate(versions):
        content.cells[2].source = f"All of this is new in version {number}."
        prompt(content, SECOND).source = f"### Question 2\n\nAsked in way {number}?"
        demonstration(content).source += f"\nprint({number})"
        (lab.release / f"{LAB}.ipynb").write_bytes(as_bytes(content))
        remember_release(lab)
    works = [read(lab, content) for content in versions]
    for work in works:
        assert (work.written, work.prose.loose) == (BLANK | {FIRST: "Mine."}, [])
        assert "edited" not in {each.origin for each in work.prose.student_cells}
    shutil.rmtree(lab.root / FOLDER)
    assert read(lab, versions[0]).prose.loose


def test_the_first_release_is_recognised_without_a_record(lab):
    with tarfile.open(ROOT / "tests" / "fixtures" / "course-0.1.0.tar.xz") as archive:
        released = archive.extractfile(f"./release/{LAB}/{LAB}.ipynb").read()
    old = read_cells(submit(lab.root, "student", LAB, released))
    prose = find_written(old, SubmissionReader(lab, {}).versions)
    assert not prose.loose and not any(prose.answers.values())


@pytest.mark.parametrize("content, told", [('{"format_version": 2}', "newer"), ("{", "damaged")])
def test_a_record_that_cannot_be_read_stops_the_grading(lab, content, told):
    remember_release(lab)
    next((lab.root / FOLDER).iterdir()).write_text(content)
    with pytest.raises(CourseError, match=told):
        SubmissionReader(lab, {})


def test_an_answer_changes_with_its_words_and_pictures_only(lab):
    def digest(text, width):
        content = solved(LAB, **{FIRST: f"{text} ![](attachment:a.png)"})
        cell(content, FIRST).attachments = {"a.png": plot(width).data}
        return answer_digest(read(lab, content), FIRST)

    assert digest("a b", 5) == digest("a  \nb", 5)
    assert len({digest("a b", 5), digest("a c", 5), digest("a b", 6)}) == 3


@pytest.mark.parametrize(
    "outputs, told",
    [
        ([{"data": {"text/plain": "x"}}] * (MAX_OUTPUTS + 7), "7 more outputs are cut"),
        ([{"data": {"text/html": "<b>" * MAX_MARKUP}}], "too long to format"),
        ([{"data": {"text/markdown": "$$a\n\n" * 15_000}}], "too long to format"),
        ([{"data": {"application/vnd.plotly.v1+json": {}}}], "interactive output is not shown"),
        ([{"data": {"text/latex": r"$\def\a{\a\a}\a$"}}], r"<code>\def"),
        ([None, 3, {"output_type": "stream"}, {"data": {"image/png": [1]}}], "damaged"),
    ],
)
def test_what_is_not_shown_is_said(outputs, told):
    assert told in "".join(Viewer().outputs(Cell("code", "", "", outputs)))


LONG = "The copies are equal, so that one logit can fill every choice of a token in training."


def with_code(source):
    content = solved(LAB)
    content.cells.insert(3, nbformat.v4.new_code_cell(source))
    return content


@pytest.mark.parametrize(
    ("content", "waits"),
    [
        (solved(LAB), False),
        (solved(LAB, **{FIRST: "Equal copies."}), False),
        (solved(LAB, **{FIRST: LONG, QUESTIONS[2]: f"{LONG}\n\n{LONG}"}), False),
        (with_code("x = 1  # a first try\n# print(x)"), False),
        (solved(LAB, **{FIRST: "Q1: copies. Q2: cost."}), True),
        (solved(LAB, **{FIRST: "Copies.", QUESTIONS[2]: "2) Cost.\n3) Bias."}), True),
        (solved(LAB, **{FIRST: "They are equal.\n\nIt costs less."}), True),
        (with_code("# Question 2: it costs less"), True),
        (with_code("# It costs less than the full layer."), True),
        (with_code(f'x = 1\n"""\n{LONG}\n"""'), True),
        (solved(LAB, null_copies=f"{LABS[LAB].answers['null_copies']}\n# {LONG}"), True),
    ],
)
def test_a_blank_question_waits_only_if_its_answer_may_be_elsewhere(lab, content, waits):
    assert may_be_answered(read(lab, content), SECOND) == waits
