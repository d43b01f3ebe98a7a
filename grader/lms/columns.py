"""A lab's column in a grade sheet, and how a mark is written there."""

import math
import re
from dataclasses import dataclass

from course_lib.errors import CourseError
from grader.authoring.labs import Lab
from grader.lms.sheet import MOODLE_LINE_BREAK, Sheet, plain
from grader.results.spreadsheet import is_formula


class NoColumn(CourseError):
    """The sheet has no column for this lab."""


@dataclass(frozen=True)
class ColumnOptions:
    """What the instructor says where the sheet does not."""

    column: str = ""
    out_of: float | None = None
    scale: str = ""


@dataclass(frozen=True)
class Column:
    number: int
    out_of: float
    assumed: bool  # nobody gave `out_of`, so it is the lab's own points
    scale: dict[str, float]  # a Moodle scale's items, with the lowest percentage that earns each

    def cell(self, share: float) -> str:
        if self.scale:
            earned = (item for item, least in self.scale.items() if round(100 * share, 6) >= least)
            return max(earned, key=self.scale.__getitem__)
        return f"{round(share * self.out_of, 2):.15g}"


def column_for(sheet: Sheet, lab: Lab, choices: ColumnOptions) -> Column:
    number = _find(sheet, lab.id, choices.column)
    stated = stated_maximum(sheet, number)
    items = [item.strip() for item in re.split(f"{MOODLE_LINE_BREAK}|\n", stated) if item.strip()]
    if sheet.is_worksheet and (sheet.find("scale") or len(items) > 1):
        return Column(number, lab.max_total, False, _scale(items, choices.scale))
    if choices.scale:
        raise CourseError("--scale is for a Moodle worksheet that has a Scale column.")
    out_of = choices.out_of or _number(stated)
    return Column(number, out_of or lab.max_total, not out_of, {})


def stated_maximum(sheet: Sheet, column: int) -> str:
    cells = [row[column] for row in sheet.rows if "points possible" in map(plain, row)]
    if sheet.is_worksheet:
        beside, *_ = sheet.find("maximum grade", "scale") or [column + 1]
        cells = [row[beside] for row in sheet.rows if beside < len(row)]
    return next((cell.strip() for cell in cells if cell.strip()), "")


def _find(sheet: Sheet, lab: str, title: str) -> int:
    if title:
        found = sheet.find(plain(title))
    elif sheet.find("identifier"):
        found = sheet.find("grade")
    else:
        # "lab1" is also "Lab 1: Tiny GPT (4711)" and "Assignment: Lab 01 (Real)", not "Lab 12".
        spelled = r"[\s_#-]*0*".join(map(re.escape, re.findall(r"\d+|[^\W\d_]+", lab)))
        pattern = re.compile(rf".*\b{spelled}\b.*\((?:\d+|real)\)|{spelled}")
        found = [n for n, name in enumerate(sheet.header) if pattern.fullmatch(plain(name))]
    if len(found) != 1:
        options = [sheet.header[number] for number in found] or sheet.header
        raise (CourseError if found else NoColumn)(
            f"{'Several columns fit' if found else 'No column fits'} {title or lab}. "
            f"Name the lab, and give --column with one of: {', '.join(map(repr, options))}."
        )
    return found[0]


def _number(text: str) -> float:
    """Reads a number such as 1,000.00 or 100,00. A blank is 0, and an unclear 1,000 is refused."""
    try:
        number = float(re.sub(r"[.,\s](?=\d{3}[.,])", "", text).replace(",", ".") or 0)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf or re.fullmatch(r"\d+[.,]\d{3}", text):
        raise CourseError(f"The column's maximum, {text!r}, is not a clear number. Give --out-of.")
    return number


def _scale(items: list[str], given: str) -> dict[str, float]:
    """The lowest percentage for each item of a Moodle scale, which takes names and no numbers."""
    pairs = (part.rpartition("=") for part in given.split(","))
    try:
        scale = {item.strip(): float(least.strip(" %")) for item, _, least in pairs}
    except ValueError:
        scale = {}
    limits = list(scale.values())
    sound = 0 in limits and len(set(limits)) == len(limits) and all(map(math.isfinite, limits))
    if not sound or not scale.keys() <= set(items):
        example = ",".join(f"{item}={100 * n // len(items)}" for n, item in enumerate(items))
        raise CourseError(
            "This assignment is graded on a scale. Give the lowest percentage for each of its "
            f'items, one of them 0, such as --scale "{example}".'
        )
    if risky := list(filter(is_formula, scale)):
        raise CourseError(f"A spreadsheet would run {risky[0]!r} as a formula. Rename that item.")
    return scale
