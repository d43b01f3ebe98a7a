"""`lmgrader report`"""

import argparse
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.labs import load_lab
from grader.authoring.rubrics import load_questions
from grader.course import Course, open_course
from grader.results.marks import LabMarks, Status
from grader.results.report import report_page
from grader.store.history import SYNTHETIC
from grader.store.rubric_marks import RubricMarks
from grader.store.store import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    parser.add_argument("--output", type=Path, help="default: LAB-report.html")


def run(args: argparse.Namespace) -> None:
    write_report(open_course(), args.lab, args.output)


def write_report(course: Course, lab_id: str, output: Path | None = None) -> None:
    lab = load_lab(course.directory, lab_id)
    questions = load_questions(course.directory, lab)
    with open_store(course) as store:
        marks = LabMarks(store, lab).of_class()
        if all(mark.status in (Status.NOT_SUBMITTED, Status.EXCUSED) for mark in marks):
            raise CourseError(f"Nobody has handed in {lab.id} yet.")
        histories = store.attempts(lab.id).histories.values()
        synthetic = any(history.counting.origin.source == SYNTHETIC for history in histories)
        rubric_marks = RubricMarks(store.ledger(lab.id))
        page = report_page(lab, questions, marks, rubric_marks, synthetic)
    output = output or course.root / f"{lab.id}-report.html"
    write_atomically(output, page)
    print(f"Wrote {output}")
