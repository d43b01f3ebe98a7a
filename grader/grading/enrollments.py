"""Each student's enrollment in one lab: what they handed in, and which submission counts.

A submission keeps the id that it was imported under. That may be a person's, a group's, or a
number that Moodle or anonymous grading made up for one lab. Only here is it tied to people.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids
from grader.store.history import ANONYMOUS, CANVAS, MOODLE, Origin
from grader.store.roster import CANVAS_ID, KINDS, NAME, Roster, Worksheet, comparable, words
from grader.store.store import Store
from grader.store.view import student_names


@dataclass
class Enrollment:
    student: str
    name: str
    placed: bool = True  # False: a submission that nobody on the roster is known to stand behind
    own: list[str] = field(default_factory=list)  # the submissions that they handed in
    work: str = ""  # the submission that counts, which may be a partner's
    excused: bool = False
    former: list[str] = field(default_factory=list)  # ids

    @property
    def ids(self) -> set[str]:
        """All ids under which an extension or another decision about this student may be stored."""
        return {self.student, *self.own, *self.former}

    @property
    def who(self) -> str:
        return f"{self.student} ({self.name})" if self.name else self.student


def enrollments_of(store: Store, lab: str) -> list[Enrollment]:
    roster, names, attempts = store.roster, student_names(store.gradebook), store.attempts(lab)
    origins = {submission: history.origins for submission, history in attempts.histories.items()}
    enrolled = _enrolled(roster, lab)
    everyone = enrolled or _without_roster(store, names, set(origins))
    enrollments = {student: Enrollment(student, name) for student, name in everyone.items()}
    strangers = []
    for submission, owners in owners_of(roster, lab, origins).items():
        if not enrolled and origins[submission][0].source == CANVAS:
            owners = _canvas_users(submission, origins[submission][0])
        for owner in owners:
            enrollments.setdefault(owner, Enrollment(owner, names.get(owner, ""))).own.append(
                submission
            )
        if not owners:
            name = names.get(submission) or origins[submission][0].name
            strangers.append(Enrollment(submission, name, not enrolled, [submission]))

    def recency(submission: str) -> tuple[float, int]:
        return attempts[submission].counting.arrived, origins[submission][0].upload

    in_order = sorted(
        [*enrollments.values(), *strangers], key=lambda enrollment: enrollment.student
    )
    excused = {student for student, allowance in store.allowances(lab).items() if allowance.excused}
    for enrollment in in_order:
        enrollment.former = (
            roster.people[enrollment.student].former if enrollment.student in roster.people else []
        )
        enrollment.work = max(enrollment.own, key=recency, default="")
        enrollment.excused = bool(enrollment.ids & excused)
    _share_work(in_order, roster.teams.get(lab, []))
    return in_order


def find_enrollment(enrollments: list[Enrollment], roster: Roster, given: str) -> Enrollment:
    """Finds a student by any of their ids, their submission's id, or their name in any order."""
    on_roster = roster.known_as(given)
    found = (
        [enrollment for enrollment in enrollments if given == enrollment.student]
        or [enrollment for enrollment in enrollments if given in enrollment.own]
        or [enrollment for enrollment in enrollments if enrollment.student in on_roster]
        or [
            enrollment
            for enrollment in enrollments
            if sorted(words(given)) == sorted(words(enrollment.name)) != []
        ]
    )
    if len(found) > 1:
        raise CourseError(
            f"{given!r} could be {' or '.join(enrollment.who for enrollment in found)}."
        )
    if not found:
        advice = "Give their id." if roster.people else "Add the class with `lmgrader roster`."
        raise CourseError(f"No student is known as {given!r}. {advice}")
    return found[0]


def teams_by_work(enrollments: list[Enrollment]) -> dict[str, list[Enrollment]]:
    teams = defaultdict(list)
    for enrollment in enrollments:
        if enrollment.work:
            teams[enrollment.work].append(enrollment)
    return dict(teams)


def owners_of(
    roster: Roster, lab: str, origins: Mapping[str, list[Origin]]
) -> dict[str, list[str]]:
    """For each submission, the people on the roster who handed it in."""
    worksheet = Worksheet(roster, lab)
    by_kind = {
        kind: {comparable(p.ids[kind]): s for s, p in roster.people.items() if kind in p.ids}
        for kind in KINDS
        if kind != NAME
    }
    by_number = {number: row.student for number, row in worksheet.rows.items()}
    # A plain folder's names are mostly of one kind, which settles a number that two people have.
    plain = {comparable(s) for s, (o, *_) in origins.items() if o.source not in (CANVAS, MOODLE)}
    best = max([by_number, *by_kind.values()], key=lambda ids: len(plain & ids.keys()))
    owners = {}
    for submission, (origin, *earlier) in origins.items():
        if origin.source == MOODLE:
            owners[submission] = [by_number[n] for n in worksheet.rows_of([origin, *earlier])]
        elif origin.source == CANVAS:
            users = (by_kind[CANVAS_ID].get(user) for user in _canvas_users(submission, origin))
            owners[submission] = list(filter(None, users))
        elif owner := best.get(comparable(submission)):
            owners[submission] = [owner]
        else:
            known = roster.known_as(submission)
            owners[submission] = list(known) if len(known) == 1 else []
    return owners


def _enrolled(roster: Roster, lab: str) -> dict[str, str]:
    rows = roster.participants.get(lab, {}).values()
    unknown = {row.student: row.name for row in rows if row.student not in roster.people}
    if rows and len(unknown) == len(rows):  # blind marking: these numbers are the whole class
        return unknown
    return {student: person.name for student, person in roster.people.items()} | unknown


def _without_roster(store: Store, names: dict[str, str], submissions: set[str]) -> dict[str, str]:
    """The gradebook's other students, but for ids that were made up for another lab."""

    def made_up(student: str) -> bool:
        sources = (store.attempts(lab)[student].origins[0].source for lab in labs)
        return student.startswith(ANONYMOUS) or MOODLE in sources

    labs = lab_ids(store.course.directory)
    return {s: name for s, name in names.items() if s not in submissions and not made_up(s)}


def _canvas_users(submission: str, origin: Origin) -> list[str]:
    """The Canvas user ids of a submission. A group's can have been shown under two members."""
    return sorted(user for user in {submission, origin.number} if user.isdecimal())


def _share_work(enrollments: list[Enrollment], teams: list[list[str]]) -> None:
    """Gives each team the work of its first member who has handed any in."""
    by_id = {id_: enrollment for enrollment in enrollments for id_ in enrollment.ids} | {
        s.student: s for s in enrollments
    }
    for team in teams:
        members = [by_id[member] for member in team if member in by_id]
        work = next((member.work for member in members if member.work), "")
        for member in members:
            member.work = work
