"""`lmgrader build`"""

import argparse
from collections.abc import Callable
from fnmatch import fnmatchcase

from grader.authoring.build import build
from grader.authoring.labs import lab_ids, load_lab
from grader.course import Course, open_course
from grader.results.marks import LabMarks
from grader.results.student_marks import withdraw_outdated_feedback
from grader.store.store import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Safe to run again: no grade is lost, and a change that would lose one is refused."
    )


def run(args: argparse.Namespace) -> None:
    build_course(open_course())


def build_course(course: Course, say: Callable[[str], None] = print, only: str = "*") -> None:
    """Builds the labs, and withdraws feedback that new points or rubrics have made outdated."""
    build(course, say, only)
    with open_store(course) as store:
        for lab in filter(lambda lab: fnmatchcase(lab, only), lab_ids(course.directory)):
            withdraw_outdated_feedback(LabMarks(store, load_lab(course.directory, lab)))
