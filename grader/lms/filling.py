"""Writing final marks into a grade sheet, so that uploading it changes nothing else."""

import html
from collections import defaultdict
from dataclasses import dataclass, field

from course_lib.errors import CourseError
from grader.authoring.labs import Lab
from grader.lms.columns import Column, ColumnOptions, column_for
from grader.lms.preserving import COMMENT_END
from grader.lms.sheet import Sheet, plain
from grader.lms.summaries import Summaries
from grader.lms.worksheets import take_sheet
from grader.results.marks import LabMarks, Status
from grader.results.student_marks import StudentMark, student_marks
from grader.store.store import Store

EXCUSED, NOT_ASSIGNED = "EX", "N/A"  # in Canvas


@dataclass
class FilledSheet:
    title: str
    column: Column
    written: int = 0
    left: list[str] = field(default_factory=list)  # who has no mark in the sheet, and why
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # note -> whose


def fill_lab(
    store: Store, sheet: Sheet, lab: Lab, choices: ColumnOptions, comments: bool
) -> FilledSheet:
    """Takes in what the sheet says, and fills in one lab.

    The caller holds a lock and transaction.
    """
    column = column_for(sheet, lab, choices)
    rows = take_sheet(store, sheet, lab.id)
    everyone = student_marks(LabMarks(store, lab))
    placed = {each.enrollment.student: each for each in everyone if each.enrollment.placed}
    in_sheet = {row.student for row in rows if row.student}
    if not any(placed[student].enrollment.work for student in in_sheet):
        raise CourseError(
            f"No row has the id of anyone who handed in {lab.id}. After a Moodle import, use that "
            f"assignment's own worksheet, or first run `lmgrader roster WORKSHEET --lab {lab.id}`."
        )
    filled = FilledSheet(sheet.header[column.number], column)
    summaries = Summaries(store.course, lab) if comments else None
    locked = sheet.column("grade can be changed")
    for cells, row, changeable in zip(sheet.rows, rows, locked, strict=True):
        if not row.student:
            continue
        for number in sheet.find("feedback comments"):  # the download has undone our escaping
            if COMMENT_END in cells[number]:
                cells[number] = html.escape(html.unescape(cells[number]), quote=False)
        student_mark = placed[row.student]
        mark, reason = (
            student_mark.mark,
            _why_not(sheet, cells[column.number], changeable, student_mark, lab),
        )
        if reason:
            filled.left.append(f"{student_mark.enrollment.who}: {reason}")
        else:
            share = None if mark.total is None else mark.total / (lab.max_total or 1)
            cells[column.number] = EXCUSED if share is None else column.cell(share)
            if sheet.is_worksheet and cells[column.number] == "0" and not column.scale:
                cells[column.number] = "0.00"  # to PHP, "0" is false: no grade
            filled.written += 1
            if summaries and share is not None and not _comment(sheet, cells, summaries.of(mark)):
                filled.notes["The comment already in Moodle was kept."].append(row.student)
        for note in mark.notes:
            filled.notes[note].append(student_mark.enrollment.student)
    filled.left += [
        f"{each.enrollment.who}: has no row in this sheet"
        for each in everyone
        if each.enrollment.work
        and not (each.enrollment.placed and each.enrollment.student in in_sheet)
    ]
    return filled


def _why_not(sheet: Sheet, cell: str, changeable: str, student_mark: StudentMark, lab: Lab) -> str:
    mark, canvas = (
        student_mark.mark,
        bool(sheet.find("student", "lastname")) and not sheet.is_worksheet,
    )
    if canvas and cell.strip().upper() in (EXCUSED, NOT_ASSIGNED):
        return "excused" if cell.strip().upper() == EXCUSED else "Canvas takes no mark here (N/A)"
    if plain(changeable) == "no":
        return "the grade is locked or overridden in Moodle"
    if mark.status == Status.EXCUSED:
        return "" if canvas else "excused: exclude the grade in Moodle's gradebook"
    if mark.total is None:
        return mark.status
    if sheet.is_worksheet and mark.total > lab.max_total:
        return f"{mark.total:g} of {lab.max_total:g} is above the maximum, which Moodle would skip"
    return ""


def _comment(sheet: Sheet, cells: list[str], summary: str) -> bool:
    """Writes the summary into a row. Returns False if a person's comment is already there."""
    for number in sheet.find("feedback comments"):
        if cells[number].strip() and not cells[number].strip().endswith(COMMENT_END):
            return False
        cells[number] = html.escape(f"{summary} {COMMENT_END}", quote=False)
    return True
