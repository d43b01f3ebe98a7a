"""Made-up submissions, drawn from the catalogue, for the demonstration and the benchmark."""

import copy
import json
import random
from collections.abc import Mapping

from nbformat import NotebookNode

from course_lib.files import write_atomically
from grader.authoring.catalogue import load_catalogue
from grader.authoring.labs import Lab, grade_id, read_notebook
from grader.bridge.gradebook import open_gradebook
from grader.course import Course, folder_of, notebook_of
from grader.grading.origin import SYNTHETIC, Origin


def worked(release: NotebookNode, answers: Mapping[str, str]) -> NotebookNode:
    """The released notebook with these cells filled in, by grade id."""
    notebook = copy.deepcopy(release)
    for cell in notebook.cells:
        cell.source = answers.get(grade_id(cell), cell.source)
    return notebook


def random_answers(lab: Lab, seed: int) -> dict[str, str]:
    dice = random.Random(seed)
    skill, answers = dice.uniform(0.35, 1.0), {}
    for name in lab.answers:
        catalogue = load_catalogue(lab.exercises / name)
        wrong = [entry.code for entry in catalogue.wrong.values()]
        if dice.random() < skill:
            code = dice.choice(list(catalogue.right.values()))
        elif dice.random() < 0.85:  # a few mistakes are common, and most are rare
            (code,) = dice.choices(wrong, [1 / rank**1.5 for rank in range(1, len(wrong) + 1)])
        else:
            continue
        answers[name] = f"{code.rstrip()}  # synthetic student {seed}\n"
    return answers | dict.fromkeys(lab.questions, "A synthetic answer." * (dice.random() < 0.8))


def add_class(course: Course, lab: Lab, size: int) -> list[str]:
    release = read_notebook(notebook_of(course.directory, "release", lab.id))
    students = [f"synthetic-{number:02}" for number in range(1, size + 1)]
    for number, student in enumerate(students):
        content = json.dumps(worked(release, random_answers(lab, number)), indent=1)
        write_atomically(notebook_of(course.directory, "submitted", lab.id, student), content)
        Origin(SYNTHETIC).save(folder_of(course.directory, "submitted", lab.id, student))
    return students


def add_mishaps(course: Course, lab: Lab, students: list[str]) -> None:
    """One file that was cut short, one rival copy, one late marker and one absentee."""
    cut, doubled, late, other = (
        notebook_of(course.directory, "submitted", lab.id, student) for student in students[-4:]
    )
    cut.write_bytes(cut.read_bytes()[:5000])
    doubled.with_name(f"{lab.id} (1).ipynb").write_bytes(other.read_bytes())
    Origin(SYNTHETIC, late=True).save(late.parent)
    with open_gradebook(course.directory) as gradebook:
        gradebook.update_or_create_student("synthetic-absent")
