"""Each person's place in one lab: what they handed in, and which submission counts for them.

A submission keeps the id that it was imported under. That may be a person's, a group's, or a
number that Moodle or anonymous grading made up for one lab. Only here is it tied to people.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from nbgrader.api import Gradebook

from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids, students_of
from grader.bridge.gradebook import students_with_submissions
from grader.bridge.students import student_names
from grader.course import Course, folder_of
from grader.grading.allowances import allowances_of
from grader.grading.origin import ANONYMOUS, CANVAS, MOODLE, Origin
from grader.grading.roster import CANVAS_ID, KINDS, NAME, Roster, Worksheet, comparable, words


@dataclass
class Seat:
    student: str
    name: str
    placed: bool = True  # False: a submission that nobody on the roster is known to stand behind
    own: list[str] = field(default_factory=list)  # the submissions that they handed in
    work: str = ""  # the submission that counts, which may be a partner's
    excused: bool = False

    @property
    def ids(self) -> set[str]:
        """A decision about them may date from before the roster gave them their id."""
        return {self.student, *self.own}

    @property
    def who(self) -> str:
        return f"{self.student} ({self.name})" if self.name else self.student


def seats_of(
    course: Course, gradebook: Gradebook, lab: str, roster: Roster | None = None
) -> list[Seat]:
    roster, names = roster or Roster.load(gradebook), student_names(gradebook)
    origins = origins_of(course, gradebook, lab)
    everyone = _enrolled(roster, lab)
    enrolled = bool(everyone)
    if not enrolled:
        everyone = _without_roster(course, lab, names, set(origins))
    seats = {student: Seat(student, name) for student, name in everyone.items()}
    strangers = []
    for submission, owners in _owners(roster, lab, origins).items():
        if not enrolled and origins[submission].source == CANVAS:
            owners = _canvas_users(submission, origins[submission])
        for owner in owners:
            seats.setdefault(owner, Seat(owner, names.get(owner, ""))).own.append(submission)
        if not owners:
            name = names.get(submission) or origins[submission].name
            strangers.append(Seat(submission, name, not enrolled, [submission]))
    in_order = sorted([*seats.values(), *strangers], key=lambda seat: seat.student)
    excused = {s for s, allowance in allowances_of(gradebook, lab).items() if allowance.excused}
    for seat in in_order:
        seat.work = max(seat.own, key=lambda submission: origins[submission].upload, default="")
        seat.excused = bool(seat.ids & excused)
    _share_work(in_order, roster.teams.get(lab, []))
    return in_order


def entries(course: Course, gradebook: Gradebook, lab: str) -> list[tuple[str, str]]:
    """(id, name) of each submission that counts, and of everyone who still owes one."""
    seats = seats_of(course, gradebook, lab)
    owing = [(seat.student, seat.name) for seat in seats if not (seat.work or seat.excused)]
    handed_in = [
        (work, " and ".join(filter(None, (seat.name for seat in team))))
        for work, team in teams_by_work(seats).items()
    ]
    return sorted(handed_in + owing)


def find_seat(seats: list[Seat], roster: Roster, given: str) -> Seat:
    """By the student's id, their submission's, any id on the roster, or their name in any order."""

    def known_as(seat: Seat) -> set[str]:
        person = roster.people.get(seat.student)
        return {comparable(id_) for id_ in [seat.name, *(person.ids.values() if person else [])]}

    found = (
        [seat for seat in seats if given == seat.student]
        or [seat for seat in seats if given in seat.own]
        or [seat for seat in seats if comparable(given) in known_as(seat) - {""}]
        or [seat for seat in seats if sorted(words(given)) == sorted(words(seat.name)) != []]
    )
    if len(found) > 1:
        raise CourseError(f"{given!r} could be {' or '.join(seat.who for seat in found)}.")
    if not found:
        advice = "Give their id." if roster.people else "Add the class with `lmgrader roster`."
        raise CourseError(f"No student is known as {given!r}. {advice}")
    return found[0]


def teams_by_work(seats: list[Seat]) -> dict[str, list[Seat]]:
    teams = defaultdict(list)
    for seat in seats:
        if seat.work:
            teams[seat.work].append(seat)
    return dict(teams)


def origins_of(course: Course, gradebook: Gradebook, lab: str) -> dict[str, Origin]:
    """By submission, including those whose files were removed after grading."""
    directory = course.directory
    submissions = {*students_of(directory, lab), *students_with_submissions(gradebook, lab)}
    origins, names = {}, student_names(gradebook)
    for submission in sorted(submissions):
        origin = Origin.load(folder_of(directory, "submitted", lab, submission))
        if not origin.number:  # version 1 kept these as the submission's id and its student's name
            origin = replace(origin, number=submission, name=names.get(submission, ""))
        origins[submission] = origin
    return origins


def _enrolled(roster: Roster, lab: str) -> dict[str, str]:
    rows = roster.participants.get(lab, {}).values()
    unknown = {row.student: row.name for row in rows if row.student not in roster.people}
    if rows and len(unknown) == len(rows):  # blind marking: these numbers are the whole class
        return unknown
    return {student: person.name for student, person in roster.people.items()} | unknown


def _without_roster(
    course: Course, lab: str, names: dict[str, str], submissions: set[str]
) -> dict[str, str]:
    """The gradebook's other students, but for ids that were made up for another lab."""
    labs = lab_ids(course.directory)

    def made_up(student: str) -> bool:
        origins = (Origin.load(folder_of(course.directory, "submitted", x, student)) for x in labs)
        return student.startswith(ANONYMOUS) or any(origin.source == MOODLE for origin in origins)

    return {s: name for s, name in names.items() if s not in submissions and not made_up(s)}


def _owners(roster: Roster, lab: str, origins: dict[str, Origin]) -> dict[str, list[str]]:
    worksheet = Worksheet(roster, lab)
    by_kind = {
        kind: {comparable(p.ids[kind]): s for s, p in roster.people.items() if kind in p.ids}
        for kind in KINDS
        if kind != NAME
    }
    by_number = {number: row.student for number, row in worksheet.rows.items()}
    # A plain folder's names are all of one kind: the kind that explains most of them.
    plain = {comparable(s) for s, o in origins.items() if o.source not in (CANVAS, MOODLE)}
    best = max([by_number, *by_kind.values()], key=lambda ids: len(plain & ids.keys()))
    owners = {}
    for submission, origin in origins.items():
        if origin.source == MOODLE:
            rows = worksheet.numbers_behind(origin.number, origin.name)
            owners[submission] = [by_number[row] for row in rows]
        elif origin.source == CANVAS:
            users = (by_kind[CANVAS_ID].get(user) for user in _canvas_users(submission, origin))
            owners[submission] = list(filter(None, users))
        elif owner := best.get(comparable(submission)):
            owners[submission] = [owner]
        else:
            owners[submission] = [submission] if submission in roster.people else []
    return owners


def _canvas_users(submission: str, origin: Origin) -> list[str]:
    """Two where Canvas has shown a group's work under two of its members."""
    return sorted(user for user in {submission, origin.number} if not user.startswith(ANONYMOUS))


def _share_work(seats: list[Seat], teams: list[list[str]]) -> None:
    """The work of the first member who has handed any in counts for the whole team."""
    by_id = {id_: seat for seat in seats for id_ in seat.own} | {s.student: s for s in seats}
    for team in teams:
        members = [by_id[member] for member in team if member in by_id]
        work = next((member.work for member in members if member.work), "")
        for member in members:
            member.work = work
