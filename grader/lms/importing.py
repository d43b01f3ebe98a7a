"""Putting a download into submitted/. No submission is deleted, or displaced by a wrong file."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from course_lib.checks.finding.cells import lab_of
from course_lib.checks.finding.notebook_file import read_cells
from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids, load_lab
from grader.grading.submission import MAX_FILES
from grader.lms.archive import entries_of
from grader.lms.filing import SubmissionIds
from grader.lms.layouts import place
from grader.lms.sheet import Sheet
from grader.lms.staging import StagingArea
from grader.lms.worksheets import StatedLateness, take_people
from grader.store.attempts import Attempts
from grader.store.folders import files_in
from grader.store.history import FOLDER, MOODLE, ONE_FILE, Arrival
from grader.store.store import Store
from grader.store.view import name_student


@dataclass
class ImportSummary:
    arrivals: dict[Arrival, list[str]] = field(default_factory=lambda: defaultdict(list))
    set_aside: list[str] = field(default_factory=list)  # wrong files that came after real work
    unplaced: list[str] = field(default_factory=list)


def import_submissions(
    store: Store, lab: str, path: Path, sheet: Sheet | None = None
) -> ImportSummary:
    """Imports a download. The caller holds the lab's lock and a transaction."""
    if sheet and not sheet.is_worksheet:
        take_people(store, sheet, lab)  # Canvas's ids settle names that could be read in two ways
    owners, unplaced = place(entries_of(path), lab, lab_ids(store.course.directory), store.roster)
    if not owners:
        raise CourseError("\n  ".join([f"No submission was found in {path}.", *unplaced[:20]]))
    attempts, outcome = store.attempts(lab), ImportSummary(unplaced=unplaced)
    stage, contents = StagingArea(attempts.new_scratch(), outcome.unplaced), _Contents(attempts)
    staged = {owner: stage.unpack(files) for owner, files in owners.items()}
    newest = {owner: list(each)[-1] for owner, each in staged.items()}
    labs = {folder: contents.lab_in(folder) for each in staged.values() for folder in each}
    contents.require_this_lab(path, [labs[folder] for folder in newest.values()])
    for owner, folder in newest.items() if path.suffix.lower() == ".ipynb" else ():
        if (only := staged[owner][folder]).origin.source == FOLDER:
            only.origin = replace(only.origin, source=ONE_FILE)

    origins = {owner: staged[owner][folder].origin for owner, folder in newest.items()}
    rows = take_people(store, sheet, lab, origins.values()) if sheet else []
    filing, lateness = SubmissionIds(store, lab, origins), StatedLateness(store.roster, lab, rows)
    for owner, origin in origins.items():
        student = filing.id_for(origin)
        if student not in store.roster.people:
            name_student(store.gradebook, student, filing.names.get(student) or origin.name)
        for folder, attempt in staged[owner].items():
            if origin.source == MOODLE:
                said = lateness.of([origin, *attempts[student].origins])
                attempt.modified, attempt.late_in_worksheet = said.modified, said.late_in_worksheet
            wrong = labs[folder] != lab and contents.has_work(student)
            arrival = attempts.add(student, folder, attempt, may_count=not wrong)
        (outcome.set_aside if wrong else outcome.arrivals[arrival]).append(student)
    return outcome


class _Contents:
    """Which lab the notebooks in a folder belong to, whatever they are called."""

    def __init__(self, attempts: Attempts) -> None:
        self.attempts, self.directory, self.lab = attempts, attempts.course, attempts.lab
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
        """Refuses a download in which most notebooks are of another lab."""
        others = Counter(lab for lab in found if lab not in (None, self.lab))
        ours = found.count(self.lab)
        if others.total() > ours:
            ((other, count),) = others.most_common(1)
            raise CourseError(
                f"Nothing was imported: {count} of the {len(found)} submissions in {download.name} "
                f"are notebooks of {other}, and {ours} of {self.lab}."
            )
        if not ours and len(found) > 1 and any(map(self.has_work, self.attempts.histories)):
            raise CourseError(
                f"Nothing was imported: none of the {len(found)} submissions in {download.name} "
                f"is a notebook of {self.lab}."
            )

    def has_work(self, student: str) -> bool:
        counting = self.attempts[student].counting
        return (
            bool(counting.number)
            and self.lab_in(self.attempts.folder(student, counting)) == self.lab
        )
