"""What a filled sheet needs, so that the LMS takes every mark and changes nothing else."""

import re
from collections.abc import Collection
from datetime import UTC, datetime

from grader.lms.columns import stated_maximum
from grader.lms.sheet import MOODLE_LINE_BREAK, Sheet, plain

COMMENT_END = "The feedback file has the details."  # by which we know a comment as ours
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+%?")
_CANVAS_ASSIGNMENT = re.compile(r".*\(\d+\)")
_REWRITTEN_BY_CANVAS = re.compile(r"-?(?=.*,|.*\..*\.|.*\.$)[0-9.,]+%?")
_DATE_OR_NONE = re.compile(r"-|.{0,40}\d{4}.{0,40}\d[:.h]\d\d.{0,12}")


def ready_for_upload(sheet: Sheet, marks: Collection[int]) -> list[str]:
    """Prepares a sheet whose columns `marks` are filled in. Returns what to tell the instructor."""
    _restore_decimal_points(sheet, marks)
    if not sheet.is_worksheet:
        why = "Canvas would turn a note such as 1,2 into a number"
        return [f"Left out {title!r}: {why}." for title in sheet.drop(_notes_at_risk(sheet))]
    if (last_graded := _last_graded_column(sheet, min(marks))) is None:
        return []
    if not sheet.find("identifier"):
        # Moodle reads dates in English only, and skips a graded row whose date it cannot read.
        for row in (row for row in sheet.rows if row[last_graded].strip() != "-"):
            row[last_graded] = f"{datetime.fromtimestamp(sheet.saved, UTC):%Y-%m-%d %H:%M:%S} UTC"
    flattened = [
        number
        for number in range(last_graded + 1, len(sheet.header))
        if any(
            MOODLE_LINE_BREAK in row[number] and COMMENT_END not in row[number]
            for row in sheet.rows
        )
    ]
    why = "the download has flattened a person's comment, which that text would then replace"
    return [f"Left out {title!r}: {why}." for title in sheet.drop(flattened)]


def _last_graded_column(sheet: Sheet, grade: int) -> int | None:
    """Finds a worksheet's "Last modified (grade)", which is just before the feedback columns."""
    dates = [
        number
        for number in range(grade + 1, len(sheet.header))
        if all(_DATE_OR_NONE.fullmatch(row[number].strip()) for row in sheet.rows)
    ]
    return next(iter(sheet.find("last modified (grade)") or dates[-1:]), None)


def _restore_decimal_points(sheet: Sheet, marks: Collection[int]) -> None:
    """Turns a spreadsheet's 7,5 back into 7.5, since Moodle would read it as 7."""
    if sheet.delimiter == ",":
        return
    numeric = {*marks, *sheet.find("maximum grade")}
    if not sheet.is_worksheet:
        titles = enumerate(map(plain, sheet.header))
        numeric |= {
            n for n, title in titles if re.search(r"\((\d+|real)\)$|(score|points)$", title)
        }
    for row in sheet.rows:
        for number in numeric:
            if _DECIMAL_COMMA.fullmatch(row[number].strip()):
                row[number] = row[number].replace(",", ".")


def _notes_at_risk(sheet: Sheet) -> list[int]:
    """The columns of notes that Canvas would spoil on upload, by reading a cell as a number."""
    if not (sheet.find("student", "lastname") and sheet.find("section")):
        return []
    first = sheet.find("section")[0] + 1
    assignments = (n for n, title in enumerate(sheet.header) if _CANVAS_ASSIGNMENT.fullmatch(title))
    return [
        number
        for number in range(first, next(assignments, first))
        if not stated_maximum(sheet, number)  # "(read only)"
        and any(_REWRITTEN_BY_CANVAS.fullmatch(row[number]) for row in sheet.rows)
    ]
