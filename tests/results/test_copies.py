"""Copies are flagged, and what honest students have in common is not."""

import random
import re
import tomllib

import pytest
from nbformat.v4 import new_output
from nbgrader.coursedir import CourseDirectory

from course_lib.seed import own_seed
from grader.authoring.rubrics import load_questions
from grader.grading.submission import SubmissionReader
from grader.results.copies.cases import cases_of
from grader.results.copies.compared_work import compared_work
from grader.results.copies.flags import find_matches, library_functions
from rich_notebook import plot
from support import ANSWERS, LABS, ROOT, catalogue, notebook, submit

WRITTEN = tomllib.loads((ROOT / "benchmarks" / "written_answers.toml").read_text("utf-8"))
QUESTION, PROSE = "real_cost", WRITTEN["lab4"]["real_cost"]


def questions(lab):
    return load_questions(CourseDirectory(root=str(ROOT)), LABS[lab])


@pytest.fixture
def matches(tmp_path):
    def find(lab, *notebooks):
        reader = SubmissionReader(LABS[lab], {})
        paths = {str(n): submit(tmp_path, str(n), lab, each) for n, each in enumerate(notebooks)}
        traces = {
            student: compared_work(reader.read(path.parent)) for student, path in paths.items()
        }
        return list(find_matches(LABS[lab], questions(lab), traces))

    return find


def who(found):
    return [("".join(match.students), match.original) for match in found]


def after_a_run(seed, answer, varies=True):
    content = notebook("lab4", **{QUESTION: answer})
    first, *others = (each for each in content.cells if each.cell_type == "code")
    first.outputs = [new_output("stream", text=f"Your seed is {seed}. To keep it")]
    for number, each in enumerate(others):
        each.outputs = [plot(30, seed=seed if varies and number % 2 else 0)]
    return content


@pytest.mark.parametrize("lab", LABS)
def test_right_answers_that_were_written_apart_are_not_flagged(matches, lab):
    styles = {name: list(catalogue(name).right.values()) for name in LABS[lab].answers}
    styles |= WRITTEN.get(lab, {})
    students = [{k: v[n] for k, v in styles.items() if n < len(v)} for n in range(10)]
    assert not matches(lab, *(notebook(lab, **answers) for answers in students))


def test_short_answers_and_quotations_of_the_lab_are_no_evidence(matches):
    quoted = notebook("lab4").cells[0].source.partition("\n")[2][:400]
    shared = {"null_copies": ANSWERS["null_copies"], "hard_tokens": "No, it does not."}
    pair = (notebook("lab4", **shared, **{QUESTION: f"{start} {quoted}"}) for start in "AB")
    assert not matches("lab4", *pair)


def test_a_written_answer_is_noticed_with_other_figures_and_more_words(matches):
    copy = f"I think that {re.sub('[0-9]', '7', PROSE[1])} That is all."
    model = questions("lab4")[QUESTION].model.source
    answers = [PROSE[0], PROSE[1], copy, model]
    found = matches("lab4", *(notebook("lab4", **{QUESTION: text}) for text in answers))
    assert who(found) == [("3", "the model answer"), ("12", "")]
    ((_, columns),) = next(c for c in cases_of(found) if c.students == ("1", "2")).matches
    assert ["".join(text for text, _ in column.pieces) for column in columns] == answers[1:3]
    assert columns[1].pieces[0] == ("I think that", False) and columns[1].pieces[1][1]


def test_long_code_is_noticed_under_other_names(matches):
    own = max(catalogue("train").right.values(), key=len)
    renamed = re.sub(r"(?<![\w.\"'])loss\b", "cost", own) + "\n# my own work\n"
    title, function = max(library_functions().items(), key=lambda entry: len(entry[1]))
    borrowed = re.sub(r"def \w+", "def train", function, count=1)
    answers = [own, renamed, ANSWERS["train"], borrowed]
    found = matches("lab1", *(notebook("lab1", train=code) for code in answers))
    assert own != renamed
    assert who(m for m in found if m.what == "train") == [
        ("2", "the key"),
        ("3", title),
        ("01", ""),
    ]


def test_identical_notebooks_are_noticed_unless_untouched(matches):
    worked, blank = notebook("lab4", **{QUESTION: "Mine."}), notebook("lab4")
    assert who(matches("lab4", worked, blank, worked, blank)) == [("02", "")]


def test_outputs_count_only_where_they_should_differ(matches):
    seeds = [*random.Random(0).sample(range(10**5, 10**6), 4), 42, 42]
    honest = [after_a_run(seed, f"Answer {n}") for n, seed in enumerate(seeds)]
    assert not matches("lab4", *honest)
    found = matches("lab4", *honest, after_a_run(seeds[1], "Reworded"))
    assert who(found) == [("16", "")] * 2 and "outputs" in found[0].what and "seed" in found[1].what


def test_a_student_keeps_one_seed_and_another_has_another(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("LMCOURSE_SEED", raising=False)

    def seed_of(user):
        monkeypatch.setattr("course_lib.seed.user_data_path", lambda _: tmp_path / user)
        return own_seed()

    assert len({seed_of(user) for user in "abcabc"}) == 3
    assert f"Your seed is {seed_of('a')}." in capsys.readouterr().out
    monkeypatch.setenv("LMCOURSE_SEED", "7")
    assert seed_of("a") == 7
