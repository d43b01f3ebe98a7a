"""`lmgrader roster`"""

import argparse
from pathlib import Path

from course_lib.printing import printable
from grader.authoring.labs import lab_ids, load_lab
from grader.course import open_course, students_of
from grader.grading.enrollments import enrollments_of
from grader.lms.enrolling import Row
from grader.lms.sheet import read_sheet
from grader.lms.worksheets import lab_of_worksheet, take_sheet
from grader.results.decisions import reporting_changes
from grader.store.history import MOODLE
from grader.store.roster import Roster
from grader.store.store import Store, open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no sheet, it only lists who has not handed in."
    parser.add_argument(
        "sheet", nargs="?", type=Path, help="Canvas's gradebook or a Moodle worksheet"
    )
    parser.add_argument("--lab", help="the worksheet's lab, if that is unclear; or the one to list")


def run(args: argparse.Namespace) -> None:
    course = open_course()
    known, lines = lab_ids(course.directory), []
    if args.sheet and str(args.sheet) in known and not args.sheet.exists():
        args.lab, args.sheet = str(args.sheet), None
    handed_in = [lab for lab in known if students_of(course.directory, lab)]
    labs = [load_lab(course.directory, lab) for lab in ([args.lab] if args.lab else handed_in)]
    with open_store(course) as store:
        if args.sheet:
            sheet, before, lab_id = read_sheet(args.sheet), set(store.roster.people), args.lab
            with reporting_changes(store, labs) as news, store.transaction():
                if sheet.is_worksheet and not lab_id:
                    lab_id = lab_of_worksheet(store, sheet, handed_in)
                rows = take_sheet(store, sheet, lab_id, insist=True)
            lines += _account(store.roster, before, rows) + news
        elif not store.roster.people:
            lines.append("There is no roster yet, so only students who were imported are known.")
        for lab in labs:
            lines += attendance(store, lab.id)
    print(printable("\n".join(lines or ["Nothing has been handed in yet."])))


def _account(roster: Roster, before: set[str], rows: list[Row]) -> list[str]:
    listed = {row.student for row in rows}
    lines = [
        f"The roster has {len(roster.people)} students, {len(roster.people.keys() - before)} new."
    ]
    if gone := sorted(roster.people.keys() - listed):
        lines.append(f"Not in this sheet, but kept: {', '.join(gone)}")
    if unknown := [row.number for row in rows if row.number and not row.ids]:
        lines.append(f"No id or name of their own, so known in this lab only: {', '.join(unknown)}")
    return lines


def attendance(store: Store, lab: str) -> list[str]:
    enrollments = enrollments_of(store, lab)
    expected = [
        enrollment for enrollment in enrollments if enrollment.placed and not enrollment.excused
    ]
    missing = [enrollment for enrollment in expected if not enrollment.work]
    lines = [f"{lab}: {len(expected) - len(missing)} of {len(expected)} students have handed in."]
    if missing:
        lines += ["Not handed in:", *(f"  {enrollment.who}" for enrollment in missing)]
    if strangers := [enrollment for enrollment in enrollments if not enrollment.placed]:
        lines += [
            "Not placed with anyone on the roster:",
            *(f"  {enrollment.who}" for enrollment in strangers),
        ]
        if any(
            store.attempts(lab)[enrollment.work].origins[0].source == MOODLE
            for enrollment in strangers
        ):
            lines.append(f"Give this lab's worksheet: lmgrader roster WORKSHEET --lab {lab}")
    return lines
