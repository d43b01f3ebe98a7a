"""`lmgrader export`"""

import argparse
import math
from collections import Counter
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.printing import printable
from grader.authoring.labs import Lab, lab_ids, load_lab
from grader.course import open_course, students_of
from grader.lms.columns import ColumnOptions, NoColumn
from grader.lms.filling import FilledSheet, fill_lab
from grader.lms.preserving import ready_for_upload
from grader.lms.sheet import read_sheet
from grader.results.decisions import reporting_changes
from grader.results.exports import write_marks_table, write_term_table
from grader.results.marks import LabMarks
from grader.results.spreadsheet import write_verbatim
from grader.results.student_marks import student_marks, withdraw_outdated_feedback
from grader.store.store import Store, open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab", nargs="?", help="default: every lab that has submissions")
    add_sheet_arguments(parser)
    parser.add_argument("--output", type=Path, help="default: LAB-marks.csv or LAB-upload.csv")


def add_sheet_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sheet", type=Path, help="a Canvas or Moodle sheet to fill in")
    parser.add_argument("--column", default="", help="its column for this lab, if that is unclear")
    parser.add_argument("--out-of", type=float, help="that column's maximum, if it does not say")
    parser.add_argument("--scale", default="", help='for a Moodle scale: "Fail=0,Pass=50"')


def run(args: argparse.Namespace) -> None:
    course = open_course()
    handed_in = (lab for lab in lab_ids(course.directory) if students_of(course.directory, lab))
    labs = [load_lab(course.directory, lab) for lab in ([args.lab] if args.lab else handed_in)]
    with open_store(course) as store:
        left_out = [] if args.lab else _left_out(store)
        if not labs:
            raise CourseError(" ".join(["Nothing has been handed in for a lab.", *left_out]))
        if args.sheet:
            lines = write_upload(store, labs, args, args.output)
        else:
            lines = _write_tables(store, labs, args)
    print(printable("\n".join(lines + left_out)))


def _left_out(store: Store) -> list[str]:
    marked = {each.name for each in store.gradebook.assignments if each.submissions}
    return [
        f"{name} is left out, as it is not a lab in source/. `nbgrader export` has its marks."
        for name in sorted(marked - set(lab_ids(store.course.directory)))
    ]


def _write_tables(store: Store, labs: list[Lab], args: argparse.Namespace) -> list[str]:
    by_lab, lines = {}, []
    for lab in labs:
        lab_marks = LabMarks(store, lab)
        withdraw_outdated_feedback(lab_marks)
        by_lab[lab.id] = student_marks(lab_marks)
        output = (len(labs) == 1 and args.output) or Path(f"{lab.id}-marks.csv")
        marks = [each.mark for each in by_lab[lab.id]]
        write_marks_table(output, lab, marks)
        counts = (f"{count} {status}" for status, count in Counter(m.status for m in marks).items())
        lines.append(f"Wrote {output}: {', '.join(counts) or 'no students'}.")
    if not args.lab:
        output = (len(labs) > 1 and args.output) or Path("term-marks.csv")
        count = write_term_table(output, store.roster, labs, by_lab)
        lines.append(f"Wrote {output}: {count} students.")
    return lines


def write_upload(
    store: Store,
    labs: list[Lab],
    args: argparse.Namespace,
    output: Path | None = None,
    comments: bool = False,
) -> list[str]:
    """Fills in `args.sheet`. Returns what to tell the instructor."""
    output = output or Path(f"{labs[0].id if len(labs) == 1 else 'term'}-upload.csv")
    if output.resolve() == args.sheet.resolve():
        raise CourseError(f"That would overwrite {args.sheet}. Give the sheet another name.")
    if args.out_of is not None and not 0 < args.out_of < math.inf:
        raise CourseError(f"--out-of must be above 0, not {args.out_of}.")
    sheet, choices = (
        read_sheet(args.sheet, args.column),
        ColumnOptions(args.column, args.out_of, args.scale),
    )
    if len(labs) > 1 and (sheet.is_worksheet or args.column):
        raise CourseError(f"Name one lab: {', '.join(lab.id for lab in labs)}.")
    lines, filled = [], {}
    with reporting_changes(store, labs) as news, store.transaction():
        for lab in labs:
            try:
                filled[lab.id] = fill_lab(store, sheet, lab, choices, comments)
                lines += _account(lab, filled[lab.id])
            except NoColumn as error:
                if not filled and lab is labs[-1]:
                    raise
                lines.append(str(error))
    if len({each.title for each in filled.values()}) < len(filled):
        raise CourseError("One column's title fits two labs. Export them one at a time.")
    lines += ready_for_upload(sheet, [each.column.number for each in filled.values()])
    write_verbatim(output, [sheet.header, *sheet.rows])
    return [*news, f"Wrote {output}.", *lines]


def _account(lab: Lab, filled: FilledSheet) -> list[str]:
    scale = f"out of {filled.column.out_of:g}"
    if filled.column.scale:
        scale = "on its scale"
    elif filled.column.assumed:
        scale += ". The sheet states no maximum: if it has another, give --out-of"
    elif filled.column.out_of != lab.max_total:
        scale += f", scaled from {lab.max_total:g}"
    lines = [f"{lab.id}: {filled.written} marks in {filled.title!r}, {scale}."]
    if filled.left:
        lines += ["Left as they were:", *(f"  {line}" for line in filled.left)]
    if filled.notes:
        lines += ["Notes:", *(f"  {', '.join(who)}: {note}" for note, who in filled.notes.items())]
    return lines
