"""`lmgrader mark`"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.printing import printable
from grader.authoring.labs import load_lab
from grader.authoring.rubrics import amend_rubrics, load_questions, points_at_odds
from grader.bridge.gradebook import assignment_id, require_registered
from grader.course import Course, lab_lock, open_course
from grader.results.marking.marks_file import MarksFile, read_marks_file
from grader.results.marking.merging import Merge
from grader.results.marking.page import MarkingPages, shares
from grader.results.marks import LabMarks, Mark, Status
from grader.results.student_marks import withdraw_outdated_feedback
from grader.store.rubric_marks import RubricMarks, refuse_lost_items
from grader.store.store import open_store

FOLDER = "marking"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--markers", nargs="+", metavar="NAME", help="write a page for each of these")
    job.add_argument(
        "--merge", nargs="+", type=Path, metavar="FILE", help="take in marks that a page saved"
    )
    parser.add_argument(
        "--overrule", action="store_true", help="with --merge: where marks clash, take the file's"
    )


def run(args: argparse.Namespace) -> None:
    if args.overrule and not args.merge:
        raise CourseError("--overrule goes with --merge FILE.")
    if args.merge:
        merge(open_course(), args.lab, args.merge, args.overrule)
    else:
        write_pages(open_course(), args.lab, _markers(args.markers) if args.markers else [""])


def write_pages(course: Course, lab_id: str, markers: Sequence[str]) -> None:
    lab = load_lab(course.directory, lab_id)
    questions = load_questions(course.directory, lab)
    if not (names := [name for name, question in questions.items() if question.points]):
        raise CourseError(f"{lab.id} has no written questions.")
    with open_store(course) as store:
        marks = LabMarks(store, lab).of_class()
        refuse_lost_items(store.gradebook, lab.id, questions)
        if not (students := [mark.student for mark in marks if mark.was_read]):
            raise CourseError(f"Nothing in {lab.id} is graded yet. Run `lmgrader grade {lab.id}`.")
        rubric_marks = RubricMarks(store.ledger(lab.id))
        pages = MarkingPages(
            lab, assignment_id(store.gradebook, lab.id), questions, marks, rubric_marks
        )
        for share in shares(names, students, markers):
            name = "-".join(map(str, filter(None, [lab.id, share.marker, share.part])))
            path = course.root / FOLDER / f"{name}.html"
            with tqdm(total=len(share.answers), unit="student", leave=False, delay=2) as progress:
                write_atomically(path, pages.page(share, progress.update))
            asked = {name for names in share.answers.values() for name in names}
            print(f"Wrote {path}: {', '.join(questions[n].title for n in names if n in asked)}")
    _say_what_is_left(marks)
    print(f"Open a page, mark, and press Save marks. Then: lmgrader mark {lab.id} --merge FILE")


def merge(course: Course, lab_id: str, paths: Sequence[Path], overrule: bool) -> None:
    lab = load_lab(course.directory, lab_id)
    with lab_lock(course.directory, lab.id), open_store(course) as store:
        require_registered(store.gradebook, lab)
        questions = load_questions(course.directory, lab)
        files = [_read(path, lab.id, assignment_id(store.gradebook, lab.id)) for path in paths]
        with store.transaction():
            refuse_lost_items(store.gradebook, lab.id, questions)
            rubric_marks = RubricMarks(store.ledger(lab.id))
            marks = LabMarks(store, lab).of_class()
            outcome = Merge(questions, marks, rubric_marks, overrule).take(files)
            moved = rubric_marks.follow(questions)
            if outcome.item_changes:  # before the commit, so that no mark uses a missing item
                amend_rubrics(lab.source, outcome.item_changes)
        after = LabMarks(store, lab)
        withdraw_outdated_feedback(after)
        marks = after.of_class()

    print(f"Marks merged: {outcome.merged}.")
    for (name, _), item in outcome.item_changes.items():
        print(printable(f"{questions[name].title}'s rubric now has ({item.points:g}) {item.text}"))
    for line in points_at_odds(questions.values()):
        print(line)
    if moved:
        print(f"Earlier marks that followed a changed rubric: {moved}.")
    for line in outcome.outdated:
        print(printable(f"Not merged. {line}"))
    _say_what_is_left(marks)
    if outcome.clashes:
        raise CourseError(
            "\n".join(["These clash, and were not merged:", *map(printable, outcome.clashes)])
            + "\nTo take a file's side, merge that file again with --overrule."
        )


def _markers(given: Sequence[str]) -> list[str]:
    markers = [name for names in given for name in names.split(",") if name]
    if len({name.casefold() for name in markers}) < max(len(markers), 1):
        raise CourseError("Give each marker a name of their own.")
    for name in markers:
        if not re.fullmatch(r"\w[\w .-]{0,39}", name):
            raise CourseError(f"{name!r} cannot be part of a file's name. Use letters and digits.")
    return markers


def _read(path: Path, lab: str, assignment: str) -> MarksFile:
    file = read_marks_file(path)
    if file.assignment != assignment:
        whose = f"another course's {lab}" if file.lab == lab else printable(file.lab)
        raise CourseError(f"{path} has marks for {whose}. Nothing was merged.")
    return file


def _say_what_is_left(marks: Sequence[Mark]) -> None:
    waiting = sum(cell.score is None for m in marks if m.was_read for cell in m.cells.values())
    print(f"Answers that wait for a mark: {waiting}.")
    advice = {Status.NOT_GRADED: "Not graded yet", Status.UNGRADABLE: "To mark in formgrader"}
    for status, title in advice.items():
        if students := [mark.student for mark in marks if mark.status == status]:
            print(printable(f"{title}: {', '.join(students)}."))
