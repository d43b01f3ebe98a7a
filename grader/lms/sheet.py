"""Reading a Canvas or Moodle sheet, also after Excel has saved it. No cell's text is changed."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from course_lib.errors import CourseError
from grader.store.roster import CANVAS_ID, EMAIL, ID_NUMBER, LOGIN

MAX_BYTES = 20_000_000
# The columns that hold an id, in Canvas's gradebook and group list, and in Moodle's sheets.
ID_COLUMNS = {
    CANVAS_ID: ("id", "canvas_user_id"),
    LOGIN: ("sis login id", "login_id", "username"),
    ID_NUMBER: ("sis user id", "user_id", "id number"),
    EMAIL: ("email address",),
}
# A worksheet's first column reads "Participant 123", in the course's language.
PARTICIPANT = re.compile(r"(\D+)(\d+)")
MOODLE_LINE_BREAK = "   "  # its download has this for a new line, and for a paragraph's end
_KNOWN_TITLES = {"identifier", *(title for titles in ID_COLUMNS.values() for title in titles)}


def plain(title: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", title).split()).casefold()


@dataclass
class Sheet:
    header: list[str]
    rows: list[list[str]]
    delimiter: str = ","
    saved: float = 0.0  # when its file was

    def find(self, *titles: str) -> list[int]:
        return [number for number, title in enumerate(self.header) if plain(title) in titles]

    def column(self, *titles: str) -> list[str]:
        """The cells under the first of these titles that the sheet has, or else blanks."""
        found = self.find(*titles)
        return [row[found[0]].strip() if found else "" for row in self.rows]

    def drop(self, columns: list[int]) -> list[str]:
        """Removes these columns, and returns their titles."""
        titles = [self.header[number] for number in columns]
        for row in (self.header, *self.rows):
            row[:] = [cell for number, cell in enumerate(row) if number not in columns]
        return titles

    @property
    def is_worksheet(self) -> bool:
        """Whether this is Moodle's grading worksheet for one assignment."""
        if self.find("identifier"):
            return True
        names_first = self.find("lastname", "name")[:1] == [0]
        return _numbered(self.rows) and not (names_first or self.find("student", "first name"))


def read_sheet(path: Path, known_title: str = "") -> Sheet:
    """Reads a sheet. In another language, `known_title` tells which row is the header."""
    if path.stat().st_size > MAX_BYTES:
        raise CourseError(f"{path.name} is over the size limit of {MAX_BYTES // 10**6} MB.")
    titles = {*_KNOWN_TITLES, plain(known_title)} - {""}
    for delimiter, table in _workbook(path) if zipfile.is_zipfile(path) else _text(path):
        rows = [row for row in table if any(map(str.strip, row))]
        for number, row in enumerate(rows[:20]):
            below = rows[number + 1 :]
            foreign_worksheet = sum(map(bool, row)) > 4 and _numbered(below)
            if len(row) > 1 and (titles.intersection(map(plain, row)) or foreign_worksheet):
                return _rectangular(path, row, below, delimiter)
    raise CourseError(
        f"{path.name} is not a Canvas gradebook or a Moodle grading worksheet: no row has a "
        "column such as ID, Identifier or Email address."
    )


def _text(path: Path) -> Iterator[tuple[str, Iterable[list[str]]]]:
    """The table as each delimiter would give it."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CourseError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    csv.field_size_limit(MAX_BYTES)  # a worksheet holds whole essays
    for delimiter in ",;\t":
        yield delimiter, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)


def _workbook(path: Path) -> list[tuple[str, Iterable[list[str]]]]:
    from openpyxl import load_workbook  # it is slow to import, and few sheets need it

    try:
        if sum(part.file_size for part in zipfile.ZipFile(path).infolist()) > 5 * MAX_BYTES:
            raise ValueError("it is too large")
        pages = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        return [
            (",", [["" if cell is None else str(cell) for cell in row] for row in page.values])
            for page in pages
        ]
    except Exception as error:  # a file that is no workbook fails in too many ways to list
        raise CourseError(
            f"{path.name} is not an Excel workbook that can be read ({error}). "
            'Save the sheet as "CSV UTF-8".'
        ) from None


def _numbered(rows: list[list[str]]) -> bool:
    found = [PARTICIPANT.fullmatch(row[0].strip()) for row in rows]
    return all(found) and len({match[1] for match in found if match}) == 1


def _rectangular(path: Path, header: list[str], rows: list[list[str]], delimiter: str) -> Sheet:
    while not header[-1].strip():
        header.pop()
    for row in rows:
        if any(map(str.strip, row[len(header) :])):
            raise CourseError(f"In {path.name}, the row of {row[0]!r} is longer than the header.")
    rows = [(row + [""] * len(header))[: len(header)] for row in rows if row != header]
    sheet = Sheet([title.strip() for title in header], rows, delimiter, path.stat().st_mtime)
    while not sheet.header[0] and not any(row[0].strip() for row in rows):
        sheet.drop([0])
    return sheet
