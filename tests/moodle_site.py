"""One Moodle assignment: what it offers for download, and what it makes of an upload."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dateutil import parser

from lms_files import ON_TIME, address, put, zipped
from small_term import LAB
from support import rows_of

GRADED_AT = datetime(2020, 1, 1, 12)


@dataclass
class Participant:
    name: str
    email: str
    group: str = ""
    extension: int = 0  # days
    grade: str = ""
    comment: str = ""


@dataclass
class Upload:
    content: bytes
    days_late: int
    minute: int


@dataclass
class Moodle:
    term: object
    has_dates: bool = True  # a site may hide the time of an upload
    people: dict = field(default_factory=dict)
    uploads: dict = field(default_factory=dict)  # by a participant's number, or a group's name
    minute: int = 0

    def enrol(self, number, name, group=""):
        self.people[number] = Participant(name, address(name), group)

    def upload(self, owner, attempt, days_late=0):
        self.minute += 1
        self.uploads[owner] = Upload(self.term.content(attempt), days_late, self.minute)

    def download(self):
        self.minute += 1
        files = {}
        for place, (owner, upload) in enumerate(self.uploads.items()):
            name, number = (
                (self.people[owner].name, owner) if owner in self.people else (owner, place + 1)
            )
            files[f"{name}_{number}_assignsubmission_file/{LAB}.ipynb"] = upload.content
        path = self.term.root.parent / f"moodle-{self.minute}.zip"
        path.write_bytes(zipped(files, self.minute))
        return path

    def worksheet(self):
        self.minute += 1
        rows = [self._row(number, person) for number, person in self.people.items()]
        table = [list(rows[0]), *(list(row.values()) for row in rows)]
        return put(self.term.root.parent, f"worksheet-{self.minute}.csv", table)

    def _row(self, number, person):
        upload = self.uploads.get(person.group or number)
        row = {"Identifier": f"Participant {number}", "Full name": person.name}
        row |= {"Email address": person.email, "Status": ON_TIME if upload else "No submission"}
        if upload and upload.days_late > person.extension:
            row["Status"] += f" - {upload.days_late - person.extension} days late"
        if person.extension:
            row["Status"] += f" - Extension granted until: day {person.extension}"
        if any(each.group for each in self.people.values()):
            row["Group"] = person.group
        row |= {"Grade": person.grade, "Maximum Grade": "6.00", "Grade can be changed": "Yes"}
        if self.has_dates:
            time = upload and datetime(2027, 2, 1) + timedelta(minutes=upload.minute)
            row["Last modified (submission)"] = f"{time:%A, %d %B %Y, %I:%M %p}" if time else "-"
        row["Last modified (grade)"] = (
            f"{GRADED_AT:%A, %d %B %Y, %I:%M %p}" if person.grade else "-"
        )
        flat = person.comment.replace("<p>", "").replace("</p>", "   ").replace("\n", "   ")
        return row | {"Feedback comments": flat}

    def take(self, upload):
        """By the rules of mod/assign/feedback/offline in its newest version."""
        for row in rows_of(upload):
            person, modified = self.people[int(row["Identifier"].split()[1])], datetime.min
            with suppress(ValueError):
                modified = parser.parse(row["Last modified (grade)"], ignoretz=True)
            if person.grade and modified < GRADED_AT:
                continue
            if row["Grade"] not in ("", "0"):
                person.grade = row["Grade"]
            person.comment = row.get("Feedback comments", person.comment)

    def import_all(self):
        return self.term.lmgrader("import", LAB, self.download(), "--sheet", self.worksheet())

    def return_marks(self, command="feedback"):
        output = self.term.lmgrader(command, LAB, "--sheet", self.worksheet())
        self.take(self.term.root / f"{LAB}-upload.csv")
        return output

    def grades(self):
        return {n: float(person.grade) for n, person in self.people.items() if person.grade}
