"""One page that tells an instructor what to reteach, and whose work needs a look."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import mean, median
from typing import Any

from grader.authoring.catalogue import load_catalogue
from grader.authoring.labs import TEST_PREFIX, Lab
from grader.authoring.rubrics import Question
from grader.grading.submission import SubmissionReader
from grader.results.copies.cases import CopyCase, cases_of
from grader.results.copies.compared_work import compared_work
from grader.results.copies.flags import find_matches
from grader.results.marks import Mark, Status
from grader.results.pages import render
from grader.store.rubric_marks import RubricMarks

BINS = 10
UNDIAGNOSED = "No diagnosis was found: see each student's feedback."


def report_page(
    lab: Lab,
    questions: Mapping[str, Question],
    marks: Sequence[Mark],
    rubric_marks: RubricMarks,
    synthetic: bool,
) -> str:
    graded = [mark for mark in marks if mark.so_far is not None]
    for_code = [sum(m.scores[TEST_PREFIX + name] or 0 for name in lab.answers) for m in graded]
    by_status = {status: [mark for mark in marks if mark.status == status] for status in Status}
    return render(
        "report.html",
        lab=lab.id,
        synthetic=synthetic,
        statuses=by_status,
        unmarked=by_status[Status.NEEDS_MARKING],
        missing=by_status[Status.NOT_SUBMITTED],
        n_graded=len(graded),
        distributions=[
            _distribution("Points for the code", for_code, sum(lab.points.values())),
            _distribution(
                "Final marks, with written answers and late penalties",
                [mark.total for mark in marks if mark.total is not None],
                lab.max_total,
            ),
        ],
        exercises=[_exercise(name, graded) for name in lab.answers],
        mistakes=_mistakes(lab, graded),
        questions=[_question(question, graded, rubric_marks) for question in questions.values()],
        attention=[mark for mark in marks if mark.notes],
        late=[mark for mark in marks if mark.late],
        cases=_copies(lab, questions, marks),
        names={m.student: f"{m.student} ({m.name})" if m.name else m.student for m in marks},
    )


def _distribution(title: str, scores: list[float], maximum: float) -> dict[str, Any] | None:
    if not scores or not maximum:
        return None
    counts = [0] * BINS
    for score in scores:
        counts[min(max(math.floor(round(score / maximum * BINS, 6)), 0), BINS - 1)] += 1
    summary = f"Students: {len(scores)}; median {median(scores):.1f}, mean {mean(scores):.1f}"
    return {"title": title, "counts": counts, "summary": f"{summary}, out of {maximum:g}"}


def _outcome(mark: Mark, name: str) -> str:
    """Sorts an exercise's mark into a category, whether the tests or a person gave it."""
    cell = mark.cells[TEST_PREFIX + name]
    tested = mark.verdict.exercises.get(name) if mark.verdict else None
    if cell.max_score and cell.score is not None:
        share = cell.score / cell.max_score
    else:
        share = tested.share if tested else 0
    if share > 0:
        return "passed" if share >= 1 else "partly"
    return "blank" if tested and not tested.written else "wrong"


def _exercise(name: str, graded: Sequence[Mark]) -> dict[str, Any]:
    counts = Counter(_outcome(mark, name) for mark in graded)
    changed = sum(mark.cells[TEST_PREFIX + name].changed_by_marker for mark in graded)
    return {"name": name, "counts": counts, "changed": changed}


def _mistakes(lab: Lab, graded: Sequence[Mark]) -> list[dict[str, Any]]:
    """Groups the class's diagnoses, with the commonest first."""
    made_by: dict[tuple[str, str], list[str]] = defaultdict(list)
    texts = {}
    for name in lab.answers:
        catalogued = {
            id: each.says for id, each in load_catalogue(lab.exercises / name).wrong.items()
        }
        for mark in graded:
            tested = mark.verdict.exercises.get(name) if mark.verdict else None
            if not tested or not tested.written or tested.share == 1:
                continue
            if _outcome(mark, name) == "passed":  # a marker found it right after all
                continue
            titles = {"": UNDIAGNOSED} | catalogued | tested.mistake_titles
            for id in tested.mistakes or [""]:
                made_by[name, id].append(mark.student)
                texts[name, id] = titles.get(id, id)
    ranked = sorted(made_by.items(), key=lambda item: -len(item[1]))
    return [{"exercise": key[0], "text": texts[key], "students": who} for key, who in ranked]


def _question(
    question: Question, graded: Sequence[Mark], rubric_marks: RubricMarks
) -> dict[str, Any]:
    cells = {mark.student: mark.cells[question.id] for mark in graded}
    scores = [cell.score for cell in cells.values() if cell.score is not None]
    records = ((rubric_marks.record(s, question.id, cell), cell) for s, cell in cells.items())
    met = [record.met for record, cell in records if record and record.explains(cell)]
    items = [
        (item.text, sum(name in each for each in met)) for name, item in question.items.items()
    ]
    return {"asked": question, "scores": scores, "by_rubric": len(met), "met": items}


def _copies(lab: Lab, questions: Mapping[str, Question], marks: Sequence[Mark]) -> list[CopyCase]:
    reader = SubmissionReader(lab, {})
    works = ((mark.student, mark.work(reader)) for mark in marks)
    traces = {student: compared_work(work) for student, work in works if work}
    return cases_of(find_matches(lab, questions, traces))
