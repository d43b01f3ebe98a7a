"""`lmgrader set`"""

import argparse
import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nbgrader.api import Gradebook

from course_lib.errors import CourseError
from course_lib.printing import printable
from grader.authoring.labs import lab_ids, load_lab
from grader.bridge.gradebook import open_gradebook, require_registered
from grader.bridge.lateness import due_date, set_due_date
from grader.course import Course, folder_of, open_course
from grader.grading import allowances
from grader.grading.allowances import EVERY_LAB, INSTRUCTOR, AfterDue, Allowance, Penalty
from grader.grading.roster import Roster
from grader.grading.seats import find_seat, seats_of, teams_by_work
from grader.grading.times import duration_in_words, read_duration, read_time
from grader.lms.enrolling import enrol
from grader.lms.sheet import read_sheet
from grader.results.decisions import deciding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no option, it shows what is set."
    parser.add_argument("lab", nargs="?", help="default: every lab")
    everyone = parser.add_argument_group("for the class")
    everyone.add_argument("--due", metavar="TIME", help='"2027-02-01 23:59 Europe/Berlin"')
    everyone.add_argument("--penalty", metavar="PERCENT", help="of the points, for each day begun")
    everyone.add_argument("--grace", metavar="LENGTH", help="before the first day begins: 15m")
    everyone.add_argument(
        "--partners", nargs="+", action="append", metavar="ID", help="the first one's work counts"
    )
    everyone.add_argument("--groups", type=Path, metavar="CSV", help="Canvas's list of groups")
    some = parser.add_argument_group("for some students")
    some.add_argument(
        "--student",
        nargs="+",
        action="extend",
        metavar="ID",
        help="each one's id, login, address or name",
    )
    some.add_argument("--extension", metavar="WHEN", help="2d, or the new due time")
    some.add_argument("--late", metavar="WHEN", help="how late it was: 26h, 0, or the time")
    some.add_argument("--waive", action="store_true", help="take no late penalty")
    some.add_argument("--excuse", action="store_true", help="the lab does not count for them")
    parser.add_argument(
        "--clear", action="store_true", help="undo what is set for --student, or else for the class"
    )


def run(args: argparse.Namespace) -> None:
    _require_sense(args)
    course = open_course()
    names = [args.lab] if args.lab else lab_ids(course.directory)
    labs = [load_lab(course.directory, name) for name in names]
    with open_gradebook(course.directory) as gradebook:
        for lab in labs:
            require_registered(gradebook, lab)
        with deciding(course, gradebook, labs) as moved:
            _set_for_class(gradebook, args)
            for lab in labs:
                _set_for_students(course, gradebook, lab.id, args)
                _set_teams(course, gradebook, lab.id, args)
        lines = [line for lab in labs for line in _describe(course, gradebook, lab.id)]
    print(printable("\n".join(lines + moved)))


def _require_sense(args: argparse.Namespace) -> None:
    personal = args.extension or args.late or args.waive or args.excuse
    if personal and not args.student:
        raise CourseError("Say for whom, with --student ID.")
    if args.student and (args.due or args.penalty or args.partners or args.groups):
        raise CourseError(
            "That is set for the class. For one student, give --extension or --waive."
        )
    if args.student and not (personal or args.clear):
        raise CourseError("Give --extension, --late, --waive, --excuse or --clear.")
    if (args.due or args.late) and not args.lab:
        raise CourseError("Name the lab.")
    if args.grace and not args.penalty:
        raise CourseError("Give --grace together with --penalty.")


def _set_for_class(gradebook: Gradebook, args: argparse.Namespace) -> None:
    if args.clear and not args.student:
        allowances.set_penalty(gradebook, args.lab or EVERY_LAB, None)
        if args.lab:
            set_due_date(gradebook, args.lab, None)
    if args.due:
        set_due_date(gradebook, args.lab, read_time(args.due))
    if args.penalty:
        percent = args.penalty.removesuffix("%")
        if not (percent.replace(".", "", 1).isdecimal() and float(percent) <= 100):
            raise CourseError(f"--penalty takes a percentage from 0 to 100, not {args.penalty!r}.")
        penalty = Penalty(float(percent), read_duration(args.grace or "0"))
        allowances.set_penalty(gradebook, args.lab or EVERY_LAB, penalty)


def _set_for_students(
    course: Course, gradebook: Gradebook, lab: str, args: argparse.Namespace
) -> None:
    if not args.student:
        return
    roster, seats = Roster.load(gradebook), seats_of(course, gradebook, lab)
    for seat in (find_seat(seats, roster, student) for student in args.student):
        granted = allowances.allowances_of(gradebook, lab)
        earlier = [granted[id_] for id_ in sorted(seat.ids) if id_ in granted]
        allowance = earlier[0] if earlier and not args.clear else Allowance()
        if args.clear:
            allowances.withdraw_lateness(gradebook, lab, {seat.work})
            roster.leave_team(lab, seat.ids)
            roster.save(gradebook)
        if args.extension:
            allowance = replace(allowance, extension=_after_due(gradebook, lab, args.extension))
        waived, excused = allowance.waived or args.waive, allowance.excused or args.excuse
        for id_ in seat.own:
            allowances.set_allowance(gradebook, lab, id_, Allowance())
        allowance = replace(allowance, waived=waived, excused=excused)
        allowances.set_allowance(gradebook, lab, seat.student, allowance)
        if args.late:
            if not seat.work:
                raise CourseError(f"{seat.student} has not handed in {lab}.")
            attempt = folder_of(course.directory, "submitted", lab, seat.work)
            late = _after_due(gradebook, lab, args.late)
            allowances.state_lateness(gradebook, lab, seat.work, attempt, INSTRUCTOR, late)


def _after_due(gradebook: Gradebook, lab: str, text: str) -> AfterDue:
    if not re.search(r"[:/]|\d{4}\b", text):  # no clock and no year
        return read_duration(text)
    moment = read_time(text)
    if due_date(gradebook, lab) is None:
        raise CourseError(f"{lab} has no due date. Set it with --due, or give a length such as 2d.")
    return moment.isoformat()


def _set_teams(course: Course, gradebook: Gradebook, lab: str, args: argparse.Namespace) -> None:
    if not (args.partners or args.groups):
        return
    roster = Roster.load(gradebook)
    if args.groups:
        groups = defaultdict(list)
        for row in enrol(roster, read_sheet(args.groups)):
            if row.student and row.group:
                groups[row.group].append(row.student)
        if not groups:
            raise CourseError(f"{args.groups.name} puts nobody in a group_name or Group column.")
        for members in groups.values():
            roster.team_up(lab, members)
    seats = seats_of(course, gradebook, lab, roster)
    for partners in args.partners or []:
        team = {seat.student: seat for seat in (find_seat(seats, roster, p) for p in partners)}
        if len(team) < 2:
            raise CourseError("--partners takes two or more different students.")
        roster.leave_team(lab, {id_ for seat in team.values() for id_ in seat.ids})
        roster.team_up(lab, list(team))
    roster.save(gradebook)


def _describe(course: Course, gradebook: Gradebook, lab: str) -> list[str]:
    due, penalty = due_date(gradebook, lab), allowances.penalty_of(gradebook, lab)
    heading = f"{lab}: due {due} UTC" if due else f"{lab}: no due date"
    if penalty:
        heading += f"; late work loses {penalty.percent_a_day:g}% of the points a day"
        heading += f", after {duration_in_words(penalty.grace)} of grace" if penalty.grace else ""
    granted, seats = allowances.allowances_of(gradebook, lab), seats_of(course, gradebook, lab)
    lines = [
        f"  {seat.who}: {_in_words(granted[id_])}"
        for seat in seats
        for id_ in seat.ids & granted.keys()
    ]
    for work in teams_by_work(seats):
        attempt = folder_of(course.directory, "submitted", lab, work)
        late = allowances.stated_lateness(gradebook, lab, work, attempt).get(INSTRUCTOR)
        if late is not None:
            lines.append(f"  {work}: handed in {_when(late)}")
    lines += [
        f"  partners: {', '.join(team)}" for team in Roster.load(gradebook).teams.get(lab, [])
    ]
    return [f"{heading}.", *lines]


def _in_words(allowance: Allowance) -> str:
    parts = [f"extension until {_when(allowance.extension)}"] if allowance.extension else []
    return ", ".join(
        parts + ["penalty waived"] * allowance.waived + ["excused"] * allowance.excused
    )


def _when(when: AfterDue) -> str:
    if isinstance(when, str):
        return f"{datetime.fromisoformat(when)} UTC"
    return f"{duration_in_words(when)} after the due date" if when else "on time"
