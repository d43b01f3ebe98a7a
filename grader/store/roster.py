"""The class: each person once, with the ids that Canvas or Moodle know them by."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from grader.store.history import MOODLE, Origin

# The kinds of id, from the most lasting to the least.
CANVAS_ID, LOGIN, ID_NUMBER, EMAIL, NAME = KINDS = ("canvas", "login", "number", "email", "name")


@dataclass
class Person:
    name: str
    ids: dict[str, str]  # by kind
    former: list[str] = field(default_factory=list)  # ids that they were once known by


@dataclass(frozen=True)
class Participant:
    """A row of one lab's Moodle worksheet. Moodle numbers them anew for each assignment."""

    student: str  # the person's id; the row's number if the worksheet does not say who it is
    name: str
    title: str  # "Participant" in the course's language: everyone's name under blind marking
    group: str  # whose work is theirs
    moved_to: str | None = None  # their group since that work was handed in, if it is another
    former_names: tuple[str, ...] = ()


@dataclass
class Roster:
    people: dict[str, Person] = field(default_factory=dict)
    participants: dict[str, dict[str, Participant]] = field(default_factory=dict)  # lab, number
    teams: dict[str, list[list[str]]] = field(default_factory=dict)  # by lab

    def team_up(self, lab: str, members: list[str]) -> None:
        """Makes these students a team. They leave the teams that they were in."""
        self.leave_team(lab, set(members))
        if len(members) > 1:
            self.teams[lab].append(members)

    def merge(self, twin: str, student: str) -> None:
        """Joins two entries that turn out to be one person, who keeps the id `student`."""
        person, other = self.people[student], self.people.pop(twin)
        person.ids, person.former = other.ids | person.ids, [*person.former, twin, *other.former]
        for rows in self.participants.values():
            rows |= {n: replace(r, student=student) for n, r in rows.items() if r.student == twin}

    def known_as(self, name: str) -> set[str]:
        """Everyone who has, or once had, this id."""
        return {
            student
            for student, person in self.people.items()
            if comparable(name) in map(comparable, [student, *person.ids.values(), *person.former])
        }

    def leave_team(self, lab: str, students: set[str]) -> None:
        rest = ([m for m in team if m not in students] for team in self.teams.get(lab, []))
        self.teams[lab] = [team for team in rest if len(team) > 1]


class Worksheet:
    """Who stands behind a folder `Name_12` of one lab's Moodle download.

    The 12 is a participant's number or a group's, and the two can be equal. So the name decides.
    """

    def __init__(self, roster: Roster, lab: str) -> None:
        self.rows = roster.participants.get(lab, {})
        self.groups: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for number, row in self.rows.items():
            if row.group:
                self.groups.setdefault(words(row.group), {}).setdefault(row.group, []).append(
                    number
                )

    def is_group(self, name: str) -> bool:
        return words(name) in self.groups

    def rows_of(self, origins: Iterable[Origin]) -> list[str]:
        """The participants' numbers, under any name that the folder has had. Empty if unsure."""
        from_moodle = (origin for origin in origins if origin.source == MOODLE)
        return next(filter(None, (self._behind(o.number, o.name) for o in from_moodle)), [])

    def _behind(self, number: str, name: str) -> list[str]:
        if groups := self.groups.get(words(name)):
            return groups.get(name) or (next(iter(groups.values())) if len(groups) == 1 else [])
        if not (row := self.rows.get(number)):
            return []
        given = set(words(name))
        for listed in (set(words(each)) for each in (row.name, *row.former_names)):
            if row.group and not (given and listed):
                continue
            # Outside a team assignment, part of a name is enough: a surname may have changed.
            is_renamed = not row.group and any(len(word) > 1 for word in given & listed)
            if given <= listed or listed <= given or is_renamed or words(name) == words(row.title):
                return [number]
        return []


def words(name: str) -> tuple[str, ...]:
    """What is left of a name in a file's name."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return tuple(re.sub(r"[^\w\s]", "", plain).split())


def as_id(text: str) -> str:
    """Makes a text safe as an id, which nbgrader puts into patterns, addresses and pages."""
    return re.sub(r"[^\w.@-]+", "_", text).strip("._")


def comparable(id_: str) -> str:
    """An id without case and leading zeros, which people and spreadsheets change."""
    return as_id(id_).casefold().lstrip("0") if id_.isdigit() else as_id(id_).casefold()
