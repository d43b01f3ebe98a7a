"""`lmgrader set`"""

import argparse
import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.printing import printable
from grader.authoring.labs import lab_ids, load_lab
from grader.bridge.gradebook import due_date, set_due_date
from grader.course import open_course
from grader.grading.enrollments import enrollments_of, find_enrollment
from grader.lms.sheet import read_sheet
from grader.lms.worksheets import take_sheet
from grader.results.decisions import reporting_changes
from grader.store.history import AfterDue
from grader.store.settings import EVERY_LAB, Allowance, Penalty
from grader.store.store import Store, open_store
from grader.times import duration_in_words, read_duration, read_time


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
    with open_store(course) as store:
        with reporting_changes(store, labs) as news, store.transaction():
            _set_for_class(store, args)
            for lab in names:
                _set_for_students(store, lab, args)
                news += _set_teams(store, lab, args)
        lines = [line for lab in names for line in _describe(store, lab)]
    print(printable("\n".join(lines + news)))


def _require_sense(args: argparse.Namespace) -> None:
    personal = args.extension or args.late or args.waive or args.excuse
    if personal and not args.student:
        raise CourseError("Say for whom, with --student ID.")
    if args.student and (args.due or args.penalty or args.grace or args.partners or args.groups):
        raise CourseError(
            "That is set for the class. For one student, give --extension or --waive."
        )
    if args.student and not (personal or args.clear):
        raise CourseError("Give --extension, --late, --waive, --excuse or --clear.")
    if (args.due or args.late) and not args.lab:
        raise CourseError("Name the lab.")


def _set_for_class(store: Store, args: argparse.Namespace) -> None:
    scope = args.lab or EVERY_LAB
    if args.clear and not args.student:
        store.set_penalty(scope, None)
        if args.lab:
            set_due_date(store.gradebook, args.lab, None)
    if args.due:
        set_due_date(store.gradebook, args.lab, read_time(args.due))
    if args.penalty:
        percent = args.penalty.removesuffix("%")
        if not (percent.replace(".", "", 1).isdecimal() and float(percent) <= 100):
            raise CourseError(f"--penalty takes a percentage from 0 to 100, not {args.penalty!r}.")
        grace = (store.penalty(scope) or Penalty(0)).grace
        store.set_penalty(scope, Penalty(float(percent), grace))
    if args.grace:
        if not (penalty := store.penalty(scope)):
            raise CourseError("There is no penalty yet. Give --grace together with --penalty.")
        store.set_penalty(scope, replace(penalty, grace=read_duration(args.grace)))


def _set_for_students(store: Store, lab: str, args: argparse.Namespace) -> None:
    if not args.student:
        return
    enrollments, attempts = enrollments_of(store, lab), store.attempts(lab)
    for enrollment in (
        find_enrollment(enrollments, store.roster, student) for student in args.student
    ):
        granted = store.allowances(lab)
        earlier = [granted[id_] for id_ in sorted(enrollment.ids) if id_ in granted]
        allowance = earlier[0] if earlier and not args.clear else Allowance()
        if args.extension:
            allowance = replace(allowance, extension=_after_due(store, lab, args.extension))
        waived, excused = allowance.waived or args.waive, allowance.excused or args.excuse
        for id_ in enrollment.ids:
            store.allow(lab, id_, Allowance())
        store.allow(lab, enrollment.student, replace(allowance, waived=waived, excused=excused))
        if args.clear:
            store.roster.leave_team(lab, enrollment.ids)
            store.save_roster()
            for attempt in attempts[enrollment.work].attempts:
                attempt.late_as_set = None
        if args.late:
            if not enrollment.work:
                raise CourseError(f"{enrollment.student} has not handed in {lab}.")
            attempts[enrollment.work].counting.late_as_set = _after_due(store, lab, args.late)
        if enrollment.work:
            attempts.save(enrollment.work)


def _after_due(store: Store, lab: str, text: str) -> AfterDue:
    if not re.search(r"[:/]|\d{4}\b", text):  # no clock and no year
        return read_duration(text)
    moment = read_time(text)
    if due_date(store.gradebook, lab) is None:
        raise CourseError(f"{lab} has no due date. Set it with --due, or give a length such as 2d.")
    return moment.isoformat()


def _set_teams(store: Store, lab: str, args: argparse.Namespace) -> list[str]:
    """Returns what to tell the instructor."""
    if not (args.partners or args.groups):
        return []
    roster = store.roster
    if args.groups and not args.lab and roster.teams.get(lab) and store.attempts(lab).histories:
        return [f"{lab} has been handed in, so it keeps its teams. To change them, name the lab."]
    if args.groups:
        groups = defaultdict(list)
        for row in take_sheet(store, read_sheet(args.groups), lab=""):
            if row.student and row.group:
                groups[row.group].append(row.student)
        if not groups:
            raise CourseError(f"{args.groups.name} puts nobody in a group_name or Group column.")
        for members in groups.values():
            roster.team_up(lab, members)
    enrollments = enrollments_of(store, lab)
    for partners in args.partners or []:
        team = {
            enrollment.student: enrollment
            for enrollment in (find_enrollment(enrollments, roster, p) for p in partners)
        }
        if len(team) < 2:
            raise CourseError("--partners takes two or more different students.")
        roster.leave_team(lab, {id_ for enrollment in team.values() for id_ in enrollment.ids})
        roster.team_up(lab, list(team))
    store.save_roster()
    return []


def _describe(store: Store, lab: str) -> list[str]:
    due, penalty = due_date(store.gradebook, lab), store.penalty(lab)
    heading = f"{lab}: due {due} UTC" if due else f"{lab}: no due date"
    if penalty:
        heading += f"; late work loses {penalty.percent_a_day:g}% of the points a day"
        heading += f", after {duration_in_words(penalty.grace)} of grace" if penalty.grace else ""
    granted, enrollments = store.allowances(lab), enrollments_of(store, lab)
    lines = [
        f"  {enrollment.who}: {_in_words(granted[id_])}"
        for enrollment in enrollments
        for id_ in enrollment.ids & granted.keys()
    ]
    for work, history in store.attempts(lab).histories.items():
        if (late := history.counting.late_as_set) is not None:
            lines.append(f"  {work}: handed in {_when(late)}")
    lines += [f"  partners: {', '.join(team)}" for team in store.roster.teams.get(lab, [])]
    return [f"{heading}.", *lines]


def _in_words(allowance: Allowance) -> str:
    granted = {
        f"extension until {_when(allowance.extension)}": allowance.extension,
        "penalty waived": allowance.waived,
        "excused": allowance.excused,
    }
    return ", ".join(words for words, holds in granted.items() if holds)


def _when(when: AfterDue) -> str:
    if isinstance(when, str):
        return f"{datetime.fromisoformat(when)} UTC"
    return f"{duration_in_words(when)} after the due date" if when else "on time"
