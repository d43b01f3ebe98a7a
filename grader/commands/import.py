"""`lmgrader import`"""

import argparse
from pathlib import Path

from course_lib.printing import printable
from grader.authoring.labs import Lab, load_lab
from grader.commands.roster import attendance
from grader.course import open_course
from grader.grading.deadline import Deadline
from grader.lms.importing import ImportSummary, import_submissions
from grader.lms.sheet import read_sheet
from grader.results.decisions import reporting_changes
from grader.store.history import Arrival
from grader.store.store import Store, open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    parser.add_argument("path", type=Path, help="a zip, a folder, or one notebook named ID.ipynb")
    parser.add_argument(
        "--sheet", type=Path, help="Moodle's worksheet or Canvas's gradebook, downloaded with it"
    )


def run(args: argparse.Namespace) -> None:
    course = open_course()
    lab, sheet = load_lab(course.directory, args.lab), args.sheet and read_sheet(args.sheet)
    with open_store(course) as store:
        with reporting_changes(store, [lab]) as news, store.transaction():
            done = import_submissions(store, lab.id, args.path, sheet)
        lines = _arrivals(lab.id, done) + news + _lateness(store, lab)
        if store.roster.people:
            lines += attendance(store, lab.id)
    if done.unplaced:
        lines += ["Could not be placed:", *(f"  {line}" for line in done.unplaced)]
    print(printable("\n".join([*lines, f"Next: lmgrader grade {lab.id}"])))


def _arrivals(lab: str, done: ImportSummary) -> list[str]:
    new, replaced = done.arrivals[Arrival.NEW], done.arrivals[Arrival.REPLACED]
    unchanged = sum(map(len, done.arrivals.values())) + len(done.set_aside) - len(new + replaced)
    lists = {
        "Resubmitted, with the earlier work kept": replaced,
        "Older than the work already imported, so only kept": done.arrivals[Arrival.OLDER],
        "Newer than the attempt that you chose, so only kept": done.arrivals[Arrival.HELD],
        f"No readable notebook of {lab}, so the earlier work still counts": done.set_aside,
    }
    return [
        f"{lab}: {len(new)} new, {len(replaced)} resubmitted, {unchanged} unchanged.",
        *(f"{title}: {', '.join(students)}" for title, students in lists.items() if students),
    ]


def _lateness(store: Store, lab: Lab) -> list[str]:
    deadline, late = Deadline(store, lab), []
    notes: dict[str, list[str]] = {}
    for student in store.attempts(lab.id).histories:
        lateness = deadline.judge(student, lab.max_total)
        if lateness.late:
            late.append(student)
        if lateness.note:
            notes.setdefault(lateness.note, []).append(student)
    lines = [f"Marked late: {', '.join(late)}"] if late else []
    return lines + [f"{', '.join(students)}: {note}" for note, students in notes.items()]
