"""`lmgrader attempts`"""

import argparse
import glob
import os

from course_lib.errors import CourseError
from course_lib.printing import printable
from grader.commands.grade import submitters, with_progress
from grader.course import open_course
from grader.grading.batch import Batch, open_batch
from grader.grading.comparing import AttemptScore, attempt_scores
from grader.grading.graded import Graded, graded
from grader.grading.outcome import raise_failures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    parser.add_argument("--student", help="an id or a name; default: all with several attempts")
    parser.add_argument(
        "--choose", type=int, metavar="N", help="make attempt N count, and grade it"
    )


def run(args: argparse.Namespace) -> None:
    if args.choose is not None and not args.student:
        raise CourseError("--choose needs --student.")
    with open_batch(open_course(), args.lab) as batch:
        students = [s for s, each in batch.attempts.histories.items() if len(each.attempts) > 1]
        if args.student:
            students = submitters(batch, glob.escape(args.student))
        if args.choose is not None:
            batch.attempts.choose(students[0], args.choose)
            batch.attempts.sync()
            raise_failures(args.lab, with_progress(batch, batch.outdated(students), jobs=1))
        listed = {student: _scores(batch, student) for student in students}
        for student, (problem, scores) in listed.items():
            print(
                printable(
                    "\n".join([f"{student}{problem}", *(_line(batch, student, s) for s in scores)])
                )
            )
    if any(score.estimated for _, scores in listed.values() for score in scores):
        print("About: an unmarked answer is taken at the student's other mark, or in full.")
    if not students:
        print(f"Nobody has more than one attempt at {args.lab}.")


def _scores(batch: Batch, student: str) -> tuple[str, list[AttemptScore]]:
    """Why the attempts have no scores, if so, and the attempts."""
    state = graded(batch.ledger, student)
    if isinstance(state, Graded):
        return "", attempt_scores(batch.deadline, state)
    attempts = batch.attempts[student].attempts
    scores = [AttemptScore(each, batch.deadline.judge(student, 0, each)) for each in attempts]
    return f": not graded yet. {state.why if state else ''}", scores


def _line(batch: Batch, student: str, score: AttemptScore) -> str:
    number, late = score.attempt.number, "late" if score.lateness.late else ""
    counts = "counts" if number == batch.attempts[student].counts else ""
    points = str(score) if score.total is None else f"{score} of {batch.lab.max_total:g}"
    where = os.path.relpath(batch.attempts.folder(student, score.attempt), batch.course.root)
    unknown = (
        "  (before a penalty: its lateness is unknown)" if score.lateness.penalty is None else ""
    )
    return f"  {number:2} {counts:6} {late:4} {points:20} {where}{unknown}"
