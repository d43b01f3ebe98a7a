"""Finding the matches in one lab's submissions."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import course_lib
from course_lib.checks.finding.notebook_file import read_cells
from grader.authoring.labs import Lab
from grader.authoring.rubrics import Question
from grader.results.copies.compared_work import ComparedWork
from grader.results.copies.likeness import (
    CODE,
    PROSE,
    MatchThreshold,
    Runs,
    alike_groups,
    are_alike,
    code_runs,
    named_code_runs,
    prose_runs,
)

MIN_SHARED_OUTPUTS = 2


@dataclass(frozen=True)
class Match:
    students: tuple[str, ...]
    what: str
    original: str = ""  # what they match, if not each other
    texts: dict[str, str] = field(default_factory=dict)  # by student, or by `original`


def find_matches(
    lab: Lab, questions: Mapping[str, Question], traces: Mapping[str, ComparedWork]
) -> Iterator[Match]:
    release = read_cells(lab.release / f"{lab.id}.ipynb")
    for students in _sharing({student: trace.notebook for student, trace in traces.items()}):
        yield Match(students, "The whole notebook is identical")
    yield from _same_runs(traces)

    quotable = prose_runs(" ".join(cell.source for cell in release))
    for name, question in questions.items():
        answers = {student: trace.written[name] for student, trace in traces.items()}
        originals = {"the model answer": question.model.source}
        yield from _alike(question.title, answers, originals, prose_runs, quotable, PROSE)

    stubs = {cell.grade_id: cell.source for cell in release}
    for name, key in lab.answers.items():
        answers = {student: trace.code[name] for student, trace in traces.items()}
        originals = {"the key": key} | library_functions()
        yield from _alike(name, answers, originals, code_runs, code_runs(stubs[name]), CODE)
    answers = {student: _joined(trace.code.values()) for student, trace in traces.items()}
    originals = {"the key": _joined(lab.answers.values())}
    given = named_code_runs(_joined(stubs[name] for name in lab.answers))
    yield from _alike(
        "All the code, name for name", answers, originals, named_code_runs, given, CODE
    )


def _joined(cells: Iterable[str]) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, cells)))


def _alike(
    what: str,
    answers: Mapping[str, str],
    originals: Mapping[str, str],
    runs_of: Callable[[str], Runs],
    given: Runs,
    bar: MatchThreshold,
) -> Iterator[Match]:
    """Finds similar texts, ignoring what the lab itself gives.

    A copy of one of the `originals`, such as the model answer, is listed under that original.
    """
    runs = {student: runs_of(text) - given for student, text in answers.items()}
    runs = {student: own for student, own in runs.items() if len(own) >= bar.runs}
    for title, text in originals.items() if runs else ():
        original = runs_of(text)
        if students := tuple(s for s, own in runs.items() if are_alike(own, original, bar)):
            yield Match(students, what, title, {title: text} | {s: answers[s] for s in students})
            runs = {student: own for student, own in runs.items() if student not in students}
    for group in alike_groups(runs, bar):
        yield Match(tuple(sorted(group)), what, texts={s: answers[s] for s in group})


def _same_runs(traces: Mapping[str, ComparedWork]) -> Iterator[Match]:
    """Saved outputs that agree, in cells where most of the class's differ."""
    shared: dict[tuple[str, ...], list[str]] = defaultdict(list)
    drawn = {student: each for student, each in traces.items() if not _is_favourite(each.seed)}
    for source in dict.fromkeys(source for each in drawn.values() for source in each.outputs):
        outputs = {s: each.outputs[source] for s, each in drawn.items() if source in each.outputs}
        if len(set(outputs.values())) > len(outputs) / 2:
            for students in _sharing(outputs):
                shared[students].append(source.strip().split("\n")[-1].strip())
    for students, lines in shared.items():
        if len(lines) >= MIN_SHARED_OUTPUTS:
            texts = {"The last lines of those cells": "\n".join(lines)}
            what = f"The saved outputs of {len(lines)} cells are identical, where most differ"
            yield Match(students, what, texts=texts)
    for students in _sharing({student: each.seed for student, each in drawn.items()}):
        yield Match(students, f"They have the same seed, {drawn[students[0]].seed}")


def _is_favourite(seed: str) -> bool:
    """Whether this is a seed that many type by themselves, such as 0, 42 or 1337."""
    return bool(seed) and (len(seed) <= 4 or seed in "1234567890")


def _sharing(values: Mapping[str, str]) -> list[tuple[str, ...]]:
    holders = defaultdict(list)
    for student, value in values.items():
        holders[value].append(student)
    return [tuple(sorted(group)) for value, group in holders.items() if value and len(group) > 1]


@cache
def library_functions() -> dict[str, str]:
    """The functions of course_lib that are long enough for a match to be evidence."""
    root, functions = Path(course_lib.__file__).parent, {}
    for path in sorted(root.rglob("*.py")):
        text = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef):
                title = f"{node.name} in course_lib/{path.relative_to(root).as_posix()}"
                functions[title] = ast.unparse(node)
    return {title: code for title, code in functions.items() if len(code_runs(code)) >= CODE.runs}
