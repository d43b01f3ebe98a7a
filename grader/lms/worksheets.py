"""Taking in what a sheet says. Every command that is given a sheet comes here."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from course_lib.errors import CourseError
from grader.lms.enrolling import Row, enrol
from grader.lms.sheet import Sheet
from grader.store.history import MOODLE, Attempt, Origin
from grader.store.roster import Participant, Roster, Worksheet, words
from grader.store.store import Store


def take_sheet(store: Store, sheet: Sheet, lab: str, insist: bool = False) -> list[Row]:
    """Stores a sheet's people, groups and lateness. Returns who each of its rows is."""
    rows = take_people(store, sheet, lab, insist=insist)
    if lab and sheet.is_worksheet:
        attempts, lateness = store.attempts(lab), StatedLateness(store.roster, lab, rows)
        for student, history in attempts.histories.items():
            from_moodle = [each for each in history.attempts if each.origin.source == MOODLE]
            _learn_lateness(from_moodle, lateness.of(history.origins))
            attempts.save(student)
    return rows


def take_people(
    store: Store, sheet: Sheet, lab: str, arriving: Collection[Origin] = (), insist: bool = False
) -> list[Row]:
    """Stores a sheet's people. With `insist`, it takes a worksheet over from another lab."""
    roster = store.roster
    if not (lab and sheet.is_worksheet):
        rows = enrol(roster, sheet)
    else:
        imported = _origins(store, lab)
        _require_this_lab(roster, sheet, lab, [*imported, *arriving], insist)
        before = dict(roster.participants.get(lab, {}))
        rows = enrol(roster, sheet, lab)
        _keep_groups(before, roster, lab, imported)
    store.save_roster()
    return rows


def lab_of_worksheet(store: Store, sheet: Sheet, labs: Iterable[str]) -> str:
    """The one lab whose submissions it lists, or "" if it lists those of none."""
    worksheet = _on_its_own(sheet)
    listed = {lab: _listed(worksheet, _origins(store, lab)) for lab in labs}
    found = [lab for lab in listed if _has_participants(worksheet, listed[lab])]
    found = found or _labs_with(store.roster, worksheet)
    if len(found) > 1 or (not found and any(listed.values())):
        raise CourseError("Say which lab this worksheet belongs to, with --lab.")
    return found[0] if found else ""


class StatedLateness:
    def __init__(self, roster: Roster, lab: str, rows: list[Row]) -> None:
        self.worksheet = Worksheet(roster, lab)
        self.rows = {row.number: row for row in rows if row.seconds_late is not None}
        moved = (n for n, row in self.worksheet.rows.items() if row.moved_to is not None)
        for number in moved:  # their row now speaks of another group's work
            self.rows.pop(number, None)

    def of(self, origins: Iterable[Origin]) -> Attempt:
        """The lateness of a submission. A group is as late as its least late member."""
        rows = [self.rows[n] for n in self.worksheet.rows_of(origins) if n in self.rows]
        if not (row := min(rows, key=lambda row: row.seconds_late or 0, default=None)):
            return Attempt()
        return Attempt(modified=row.modified, late_in_worksheet={row.status: row.seconds_late or 0})


def _learn_lateness(attempts: list[Attempt], said: Attempt) -> None:
    """Stores each row's lateness with the upload that was the newest when the sheet was made."""
    for attempt in reversed(attempts):
        if said.modified and attempt.modified:
            is_about = said.modified >= attempt.modified
        else:  # the very words that an earlier attempt had are about that one
            earlier = (each for each in attempts if each.number < attempt.number)
            is_about = not any(said.late_in_worksheet.keys() & a.late_in_worksheet for a in earlier)
        is_newest = all(later.edited for later in attempts if later.number > attempt.number)
        if is_about and (is_newest or attempt.late_in_worksheet):
            attempt.late_in_worksheet = attempt.late_in_worksheet | said.late_in_worksheet


def _keep_groups(
    before: dict[str, Participant], roster: Roster, lab: str, imported: list[Origin]
) -> None:
    """Keeps a student who changes group with the first one, if either group has handed in."""
    with_work = {words(origin.name) for origin in imported}
    rows = roster.participants.get(lab, {})
    for number, was in before.items():
        now = rows[number]
        is_settled = not with_work.isdisjoint([words(was.group), words(now.group)])
        if was.group and now.group != was.group and is_settled:
            rows[number] = replace(now, group=was.group, moved_to=now.group)


def _require_this_lab(
    roster: Roster, sheet: Sheet, lab: str, origins: list[Origin], insist: bool
) -> None:
    """Refuses the worksheet of another assignment, which would carry the marks there."""
    worksheet = _on_its_own(sheet)
    labs, listed = _labs_with(roster, worksheet), _listed(worksheet, origins)
    if labs and lab not in labs and not _has_participants(worksheet, listed):
        if not (insist and listed):
            raise CourseError(
                f"This is the worksheet of {labs[0]}, not of {lab}. If that is a mistake, "
                f"import {lab} without it, and run `lmgrader roster WORKSHEET --lab {lab}`."
            )
        for other in labs:
            for number in worksheet.rows:
                roster.participants[other].pop(number, None)
    if not (labs or listed) and any(origin.source == MOODLE for origin in origins):
        raise CourseError(
            f"No row has the number and name of anyone who handed in {lab}. Use that same "
            "assignment's grading worksheet: Moodle numbers its participants anew for each."
        )


def _origins(store: Store, lab: str) -> list[Origin]:
    histories = store.attempts(lab).histories.values()
    return [origin for history in histories for origin in history.origins]


def _on_its_own(sheet: Sheet) -> Worksheet:
    roster = Roster()
    enrol(roster, sheet, "any")
    return Worksheet(roster, "any")


def _labs_with(roster: Roster, worksheet: Worksheet) -> list[str]:
    return [lab for lab, rows in roster.participants.items() if rows.keys() & worksheet.rows.keys()]


def _listed(worksheet: Worksheet, origins: Iterable[Origin]) -> list[Origin]:
    return [origin for origin in origins if worksheet.rows_of([origin])]


def _has_participants(worksheet: Worksheet, listed: list[Origin]) -> bool:
    """Whether any of this work is one student's. Unlike a group, that proves the assignment."""
    return not all(worksheet.is_group(origin.name) for origin in listed)
