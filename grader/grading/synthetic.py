"""Made-up submissions, drawn from the catalogue, for the demonstration and the benchmark."""

import copy
import json
import random
from collections.abc import Mapping

from nbformat import NotebookNode

from course_lib.files import write_atomically
from grader.authoring.catalogue import load_catalogue
from grader.authoring.labs import Lab, grade_id, read_notebook
from grader.course import Course, notebook_of
from grader.store.history import SYNTHETIC, Origin
from grader.store.store import open_store
from grader.store.view import name_student


def worked(release: NotebookNode, answers: Mapping[str, str]) -> NotebookNode:
    """The released notebook with these cells filled in, by grade id."""
    notebook = copy.deepcopy(release)
    for cell in notebook.cells:
        cell.source = answers.get(grade_id(cell), cell.source)
    return notebook


def random_answers(lab: Lab, seed: int) -> dict[str, str]:
    rng = random.Random(seed)
    skill, answers = rng.uniform(0.35, 1.0), {}
    for name in lab.answers:
        catalogue = load_catalogue(lab.exercises / name)
        wrong = [entry.code for entry in catalogue.wrong.values()]
        if rng.random() < skill:
            code = rng.choice(list(catalogue.right.values()))
        elif rng.random() < 0.85:  # a few mistakes are common, and most are rare
            (code,) = rng.choices(wrong, [1 / rank**1.5 for rank in range(1, len(wrong) + 1)])
        else:
            continue
        answers[name] = f"{code.rstrip()}  # synthetic student {seed}\n"
    return answers | dict.fromkeys(
        lab.questions, "A synthetic answer." if rng.random() < 0.8 else ""
    )


def add_class(course: Course, lab: Lab, size: int) -> list[str]:
    release = read_notebook(notebook_of(course.directory, "release", lab.id))
    students = [f"synthetic-{number:02}" for number in range(1, size + 1)]
    for number, student in enumerate(students):
        content = json.dumps(worked(release, random_answers(lab, number)), indent=1)
        write_atomically(notebook_of(course.directory, "submitted", lab.id, student), content)
    return students


def add_mishaps(course: Course, lab: Lab, students: list[str]) -> None:
    """One file that was cut short, one rival copy, one late marker and one absentee."""
    cut, doubled, _, other = (
        notebook_of(course.directory, "submitted", lab.id, student) for student in students[-4:]
    )
    cut.write_bytes(cut.read_bytes()[:5000])
    doubled.with_name(f"{lab.id} (1).ipynb").write_bytes(other.read_bytes())
    with open_store(course) as store, store.changing(lab.id), store.transaction():
        for student in students:
            attempts = store.attempts(lab.id)
            attempts[student].counting.origin = Origin(SYNTHETIC, late=student == students[-2])
            attempts.save(student)
        name_student(store.gradebook, "synthetic-absent", "")
