"""Who each row of a sheet is, and taking them into the roster."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from dateutil import parser

from course_lib.errors import CourseError
from grader.lms.sheet import ID_COLUMNS, PARTICIPANT, Sheet, plain
from grader.store.roster import (
    CANVAS_ID,
    EMAIL,
    ID_NUMBER,
    KINDS,
    LOGIN,
    NAME,
    Participant,
    Person,
    Roster,
    as_id,
    comparable,
)
from grader.times import read_duration

_WHOLE = re.compile(r"(?<=\d)[.,]0{1,2}$")  # a spreadsheet may write the id 101 as 101.00
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.I)  # and a long one as 1.23E+11
_LATE = re.compile(r"((?:\d+ (?:year|day|hour|min|sec)s? )+)late")
_ENGLISH = ("submitted", "draft")
_SUMMARIES = ("total", "sum", "average", "mean")
_TEST_STUDENT = ("Student, Test", "Test Student")  # Canvas's Student View


@dataclass
class Row:
    name: str
    ids: dict[str, str]
    group: str
    title: str = ""  # these five are a worksheet's
    number: str = ""
    status: str = ""  # with the time of the upload
    modified: datetime | None = None
    seconds_late: float | None = None
    student: str = ""  # set by `enrol`. Stays empty in a row that is nobody


def enrol(roster: Roster, sheet: Sheet, lab: str = "") -> list[Row]:
    """Adds a sheet's people to the roster, and returns who each row is. `lab` owns a worksheet."""
    rows = _rows(sheet)
    participants = roster.participants.setdefault(lab, {}) if lab and sheet.is_worksheet else {}
    _recognise([row for row in rows if row.ids], roster, participants)
    for row in rows:
        if row.ids:
            row.student = row.student or _new_id(row.ids, roster)
            person = roster.people.setdefault(row.student, Person(row.name, {}))
            replaced = (person.ids[kind] for kind in person.ids.keys() & row.ids.keys() - {NAME})
            person.former += sorted(set(replaced) - {*row.ids.values(), *person.former})
            person.name, person.ids = row.name or person.name, person.ids | row.ids
        if row.number and lab:
            row.student, was = row.student or row.number, participants.get(row.number)
            names = {was.name, *was.former_names} - {row.name, ""} if was else set()
            participants[row.number] = Participant(
                row.student, row.name, row.title, row.group, former_names=tuple(sorted(names))
            )
    if not any(row.student for row in rows):
        raise CourseError("No row of the sheet says who a student is.")
    return rows


def _recognise(rows: list[Row], roster: Roster, participants: dict[str, Participant]) -> None:
    """Names the student of each row who is on the roster, whatever has changed about them."""
    index = _Index(roster)
    numbered = {
        n: each.student for n, each in participants.items() if each.student in roster.people
    }
    for row in rows:  # within one assignment, a participant's number never changes
        found = index.find(row.ids)
        row.student = numbered.get(row.number) or ("" if found in numbered.values() else found)
    taken = {*numbered.values(), *(row.student for row in rows)}
    for row in rows:
        if not row.student:
            row.student = index.readdressed(row.ids, taken)
        elif (twin := index.find(row.ids | {NAME: ""})) and twin not in taken:
            roster.merge(twin, row.student)  # another lab's worksheet had the new address first
            index = _Index(roster)


class _Index:
    def __init__(self, roster: Roster) -> None:
        self.people = roster.people
        self.holders: dict[tuple[str, str], set[str]] = {}
        for student, person in self.people.items():
            for kind, value in person.ids.items():
                self.holders.setdefault((kind, comparable(value)), set()).add(student)

    def readdressed(self, ids: dict[str, str], taken: set[str]) -> str:
        """Finds the student, otherwise missing from the sheet, whose address has changed."""
        free = {student: p for student, p in self.people.items() if student not in taken}
        found = [student for student, person in free.items() if ids.get(EMAIL) in person.former]
        for student in self.holders.get((NAME, comparable(ids.get(NAME, ""))), set()) & free.keys():
            shared = ids.keys() & free[student].ids.keys() - {EMAIL}
            if all(comparable(ids[k]) == comparable(free[student].ids[k]) for k in shared):
                found.append(student)
        return found[0] if len(set(found)) == 1 else ""

    def find(self, ids: dict[str, str]) -> str:
        """Finds a student by their most lasting id, so a changed address does no harm."""
        found = {
            s for kind, id_ in ids.items() for s in self.holders.get((kind, comparable(id_)), ())
        }
        for kind in (kind for kind in KINDS if kind in ids):
            theirs = {s: self.people[s].ids[kind] for s in found if kind in self.people[s].ids}
            same = [s for s, id_ in theirs.items() if comparable(id_) == comparable(ids[kind])]
            if len(same) == 1:
                return same[0]
            found -= theirs.keys() - set(same)
        return ""


def _new_id(ids: dict[str, str], roster: Roster) -> str:
    kind = next(kind for kind in (CANVAS_ID, LOGIN, EMAIL, ID_NUMBER, NAME) if kind in ids)
    # A bare ID number could be mistaken for one of Moodle's own numbers.
    student = as_id(f"id-{ids[kind]}" if kind == ID_NUMBER else ids[kind])[:60]
    while student in roster.people:
        student += "-2"
    return student


def _rows(sheet: Sheet) -> list[Row]:
    ids = {kind: sheet.column(*titles) for kind, titles in ID_COLUMNS.items()}
    names, groups = _names(sheet), sheet.column("group", "group_name")
    if is_worksheet := sheet.is_worksheet:
        ids[EMAIL] = ids[EMAIL] if any(ids[EMAIL]) else _addresses(sheet)
        del ids[CANVAS_ID]  # "ID" is German for "Identifier"
    if not any(ids.get(CANVAS_ID, [])):
        ids[NAME] = names  # some Moodle sites show teachers nothing else
    rows = [Row(name, {}, group) for name, group in zip(names, groups, strict=True)]
    for kind, cells in ids.items():
        values = [_WHOLE.sub("", cell) for cell in cells]
        counts = Counter(map(comparable, values))
        for row, value in zip(rows, values, strict=True):
            if _ROUNDED.fullmatch(value) and kind == CANVAS_ID:
                raise CourseError(f"A spreadsheet has rounded an ID to {value}. Download it again.")
            its_own = counts[comparable(value)] == 1 or kind == CANVAS_ID
            if its_own and comparable(value).strip("-") and not _ROUNDED.fullmatch(value):
                row.ids[kind] = value
    if is_worksheet:
        _add_participants(sheet, rows)
    for row, cells in zip(rows, sheet.rows, strict=True):
        added_by_hand = plain(cells[0]) in _SUMMARIES and EMAIL not in row.ids
        unnumbered = not row.number and (is_worksheet or row.ids.keys() == {NAME})
        if row.name in _TEST_STUDENT or added_by_hand or unnumbered:
            row.ids.clear()
    return rows


def _names(sheet: Sheet) -> list[str]:
    whole = sheet.column("student", "full name", "name")
    first, last = (
        sheet.column("first name", "firstname"),
        sheet.column("last name", "lastname", "surname"),
    )
    names = [
        name or " ".join(parts).strip() for name, *parts in zip(whole, first, last, strict=True)
    ]
    if not any(names) and sheet.is_worksheet and not sheet.find("identifier"):
        second = [row[1].strip() for row in sheet.rows]
        # Under blind marking the second column is the status, which most rows share.
        if any(_addresses(sheet)) or 2 * len(set(second)) > len(second):
            return second
    return names


def _addresses(sheet: Sheet) -> list[str]:
    """A worksheet's email addresses, whatever its language calls them."""
    columns = ([row[n].strip() for row in sheet.rows] for n in range(len(sheet.header)))
    address = re.compile(r"[^@\s]+@[^@\s]+")
    found = (cells for cells in columns if all(map(address.fullmatch, cells)))
    return next(found, [""] * len(sheet.rows))


def _add_participants(sheet: Sheet, rows: list[Row]) -> None:
    (first,) = sheet.find("identifier")[:1] or [0]
    said = sheet.column("status"), sheet.column("last modified (submission)")
    for row, cells, status, time in zip(rows, sheet.rows, *said, strict=True):
        if found := PARTICIPANT.fullmatch(cells[first].strip()):
            row.title, row.number, row.seconds_late = found[1].strip(), found[2], _lateness(status)
            row.status = f"{status}, {time}"
            with suppress(ValueError, OverflowError):
                row.modified = parser.parse(time, ignoretz=True)


def _lateness(status: str) -> float | None:
    """The seconds in "Submitted for grading - 2 days 3 hours late", or None if it does not say."""
    status = " ".join(status.lower().split())
    if late := _LATE.search(status):
        return read_duration(late[1])
    if status.startswith(_ENGLISH):
        return None if "late" in status else 0.0
    # In any language, a late status has a number in it.
    silent = not status or status.startswith(("no submission", "reopened"))
    return None if silent or re.search(r"\d", status) else 0.0
