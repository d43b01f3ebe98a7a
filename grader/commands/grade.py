"""`lmgrader grade`"""

import argparse
import glob
from collections.abc import Sequence

from tqdm import tqdm

from course_lib.errors import CourseError
from grader.course import Course, open_course, students_of
from grader.grading.batch import Batch, OnMarkChange, core_count, next_steps, open_batch
from grader.grading.enrollments import enrollments_of, find_enrollment
from grader.grading.outcome import GradingOutcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser)
    parser.add_argument(
        "--force",
        action="store_true",
        help="also grade unchanged submissions again; a mark that would move is only listed",
    )


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    parser.add_argument(
        "--student", default="*", help="an id, login, address or name, or a pattern of ids"
    )
    parser.add_argument("--jobs", type=int, default=core_count(), help="default: all cores")


def run(args: argparse.Namespace) -> None:
    grade(open_course(), args.lab, args.jobs, args.student, args.force)


def grade(course: Course, lab: str, jobs: int, pattern: str = "*", force: bool = False) -> None:
    with open_batch(course, lab) as batch:
        everyone = submitters(batch, pattern)
        outcomes = with_progress(batch, everyone if force else batch.outdated(everyone), jobs)
        statuses = [outcome.verdict.status for outcome in outcomes if outcome.verdict]
        unchanged = len(everyone) - len(statuses) - sum(bool(each.failure) for each in outcomes)
        print(
            f"{lab}: {statuses.count('graded')} graded, "
            f"{statuses.count('ungradable')} could not be graded, {unchanged} unchanged."
        )
        if words := next_steps(batch, everyone, outcomes):
            print(words)


def submitters(batch: Batch, pattern: str) -> list[str]:
    course, lab = batch.course, batch.lab.id
    if students := students_of(course.directory, lab, pattern):
        return students
    if glob.escape(pattern) != pattern:
        raise CourseError(f"There are no submissions in submitted/{pattern}/{lab}/.")
    enrollment = find_enrollment(enrollments_of(batch.store, lab), batch.store.roster, pattern)
    if enrollment.work not in students_of(course.directory, lab):
        raise CourseError(f"{enrollment.who} has not handed in {lab}.")
    return [enrollment.work]


def with_progress(
    batch: Batch, students: Sequence[str], jobs: int, on_change: OnMarkChange = OnMarkChange.HOLD
) -> list[GradingOutcome]:
    """Prints each outcome that a person should see."""
    if jobs < 1:
        raise CourseError("--jobs must be at least 1.")
    outcomes, graded = [], batch.grade(students, jobs, on_change)
    for outcome in tqdm(graded, total=len(students), unit="student", disable=not students):
        outcomes.append(outcome)
        renamed = outcome.verdict and outcome.verdict.file != f"{batch.lab.id}.ipynb"
        if outcome.needs_attention or renamed:
            tqdm.write(str(outcome))
    return outcomes
