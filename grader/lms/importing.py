"""Putting a download into submitted/. No submission is deleted, or displaced by a wrong file."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from nbgrader.api import Gradebook

from course_lib.checks.finding.cells import lab_of
from course_lib.checks.finding.notebook_file import read_cells
from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids, load_lab, students_of
from grader.bridge.gradebook import transaction
from grader.bridge.students import name_student, student_names
from grader.course import Course, folder_of
from grader.grading.allowances import WORKSHEET, state_lateness
from grader.grading.attempts import Arrival, AttemptStore, open_attempts
from grader.grading.origin import FOLDER, Origin
from grader.grading.roster import EMAIL, Roster
from grader.grading.seats import origins_of
from grader.grading.submission import MAX_FILES, files_in
from grader.lms.archive import entries_of
from grader.lms.enrolling import enrol
from grader.lms.filing import Filing
from grader.lms.layouts import place
from grader.lms.sheet import Sheet
from grader.lms.staging import Stage
from grader.lms.worksheets import StatedLateness, enrol_for_lab


@dataclass
class Imported:
    arrivals: dict[Arrival, list[str]] = field(default_factory=lambda: defaultdict(list))
    set_aside: list[str] = field(default_factory=list)  # wrong files that came after real work
    unplaced: list[str] = field(default_factory=list)


def import_submissions(
    course: Course, gradebook: Gradebook, lab: str, path: Path, sheet: Sheet | None = None
) -> Imported:
    roster = Roster.load(gradebook)
    if sheet and not sheet.is_worksheet:
        enrol(roster, sheet)  # Canvas's ids settle names that could be read in two ways
    owners, unplaced = place(entries_of(path), lab, lab_ids(course.directory), roster)
    if not owners:
        raise CourseError("\n  ".join([f"No submission was found in {path}.", *unplaced[:20]]))
    origins = {owner: files[-1].origin for owner, files in owners.items()}
    rows = enrol_for_lab(roster, sheet, lab, origins.values()) if sheet else []
    outcome, contents = Imported(unplaced=unplaced), _Contents(course, lab)
    with (
        open_attempts(course.directory, lab) as store,
        tempfile.TemporaryDirectory(prefix=".import-", dir=course.root) as scratch,
    ):
        stage = Stage(Path(scratch), outcome.unplaced)
        staged = {owner: stage.unpack(files) for owner, files in owners.items()}
        labs = {attempt: contents.lab_in(attempt) for each in staged.values() for attempt in each}
        contents.require_this_lab(path, [labs[attempts[-1]] for attempts in staged.values()])

        # The records come first: if the import is killed, running it again completes it.
        names, lateness = student_names(gradebook), StatedLateness(roster, lab, rows)
        filing = Filing(roster, lab, origins_of(course, gradebook, lab), names, owners)
        ids = {owner: filing.id_for(origin) for owner, origin in origins.items()}
        with transaction(gradebook):
            for owner, student in ids.items():
                _name(gradebook, roster, student, names.get(student, ""), origins[owner])
                if (seconds := lateness.of(origins[owner])) is not None:
                    state_lateness(gradebook, lab, student, staged[owner][-1], WORKSHEET, seconds)
            roster.save(gradebook)

        for owner, student in ids.items():
            current = folder_of(course.directory, "submitted", lab, student)
            for attempt in staged[owner]:
                wrong = labs[attempt] != lab and contents.lab_in(current) == lab
                arrival = _add(store, student, attempt, may_count=not wrong)
            (outcome.set_aside if wrong else outcome.arrivals[arrival]).append(student)
    return outcome


def _add(store: AttemptStore, student: str, attempt: Path, may_count: bool) -> Arrival:
    origin = Origin.load(attempt)
    arrival, folder = store.add(student, attempt, may_count)
    newer = origin.source != FOLDER and origin.upload >= Origin.load(folder).upload
    if arrival == Arrival.UNCHANGED and newer:
        origin.save(folder)  # a moved deadline changes the late marker alone
    return arrival


def _name(gradebook: Gradebook, roster: Roster, student: str, known: str, origin: Origin) -> None:
    if person := roster.people.get(student):
        name_student(gradebook, student, person.name, person.ids.get(EMAIL, ""))
    else:
        name_student(gradebook, student, known or origin.name)


class _Contents:
    """Which lab the notebooks in a folder belong to, whatever they are called."""

    def __init__(self, course: Course, lab: str) -> None:
        self.directory, self.lab = course.directory, lab
        self.exercises = {
            each: list(load_lab(self.directory, each).answers) for each in lab_ids(self.directory)
        }

    def lab_in(self, folder: Path) -> str | None:
        found = None
        for path in files_in(folder)[:MAX_FILES]:
            try:
                code = [cell.source for cell in read_cells(path) if cell.kind == "code"]
            except (CourseError, OSError):
                continue
            found = lab_of(code, self.exercises) or found
            if found == self.lab:
                break
        return found

    def require_this_lab(self, download: Path, found: list[str | None]) -> None:
        """A few students upload the wrong file. When most have, it is the wrong download."""
        others = Counter(lab for lab in found if lab not in (None, self.lab))
        ours = found.count(self.lab)
        if others.total() > ours:
            ((other, count),) = others.most_common(1)
            raise CourseError(
                f"Nothing was imported: {count} of the {len(found)} submissions in {download.name} "
                f"are notebooks of {other}, and {ours} of {self.lab}."
            )
        if (
            not ours
            and len(found) > 1
            and any(map(self._has_work, students_of(self.directory, self.lab)))
        ):
            raise CourseError(
                f"Nothing was imported: none of the {len(found)} submissions in {download.name} "
                f"is a notebook of {self.lab}."
            )

    def _has_work(self, student: str) -> bool:
        return self.lab_in(folder_of(self.directory, "submitted", self.lab, student)) == self.lab
