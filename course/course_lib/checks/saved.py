"""A lab as the student saved it: what the grader will make of that file."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from course_lib.checks.finding.answers import grade_notebook
from course_lib.checks.finding.cells import lab_of
from course_lib.checks.finding.jobs import Supervisor
from course_lib.checks.finding.notebook_file import Cell, read_cells
from course_lib.checks.finding.written import ReleasedText, Written, describe, find_written
from course_lib.checks.judging.results import Result
from course_lib.checks.lab_checks import LabChecks, known_labs
from course_lib.errors import CourseError

# `lmcourse lab` leaves this beside a student's copy: the lab's wording when it was copied.
COPIED_FROM = ".copied-from.json"


@dataclass(frozen=True)
class SavedLab:
    path: Path
    cells: list[Cell]
    lab: LabChecks

    @classmethod
    def read(cls, path: Path) -> "SavedLab":
        cells, labs = read_cells(path), known_labs(path.parent)
        code = [cell.source for cell in cells if cell.kind == "code"]
        found = lab_of(code, {id: lab.exercises for id, lab in labs.items()})
        if found is None:
            raise CourseError(f"{path.name} has none of the course's exercises.")
        return cls(path, cells, labs[found])

    def results(self, supervisor: Supervisor) -> dict[str, Result]:
        checks = [self.lab.self_check(name) for name in self.lab.exercises]
        return grade_notebook(self.cells, checks, supervisor)

    def copied_from(self) -> ReleasedText:
        """The version of the lab that this copy is nearest to; today's, if that is as near."""
        versions = [self.lab.wording, *self.lab.earlier_wordings]
        with suppress(OSError, ValueError):  # only a copy that `lmcourse lab` made has a record
            versions.append(json.loads(self.path.with_name(COPIED_FROM).read_bytes()))
        held = _cells_of(describe(self.cells, self.lab.wording["questions"]))
        return min(versions, key=lambda version: len(_cells_of(version) ^ held))

    def written(self) -> Written:
        return find_written(self.cells, [self.lab.wording, self.copied_from()])

    def is_older(self) -> bool:
        return self.copied_from() != self.lab.wording

    def reminders(self) -> list[str]:
        answers, questions = self.written().answers, self.lab.wording["questions"]
        blank = [question["title"] for id, question in questions.items() if not answers[id]]
        reminders = [f"Not answered in the saved file: {', '.join(blank)}."] if blank else []
        if self.is_older():
            reminders.append(older_copy(self.lab.id))
        return reminders


def _cells_of(wording: ReleasedText) -> set[str]:
    return {*wording["prose"], *wording["code"]}


def older_copy(lab: str) -> str:
    return (
        f"Your copy of {lab} is older than the one handed out. To move your work into the new "
        f"one, save and close the notebook, and run `lmcourse update {lab}` in a terminal."
    )
