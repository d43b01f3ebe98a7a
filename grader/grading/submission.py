"""Finding the work in a student's folder, whatever its files are called."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from course_lib.checks.finding.cells import answer_cell, lab_of
from course_lib.checks.finding.notebook_file import Cell, read_cells, storable
from course_lib.checks.finding.written import Written, find_written
from course_lib.errors import CourseError
from grader.authoring.handed_out import versions_of
from grader.authoring.labs import Lab
from grader.store.folders import EXCHANGE_FILES, files_in

MAX_FILES = 30


@dataclass
class Work:
    """One notebook's answers."""

    file: str
    cells: list[Cell]
    answers: dict[str, str]  # exercise -> the cell that defines it, or ""
    prose: Written
    flags: list[str] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)  # by their paths from the notebook

    @property
    def written(self) -> dict[str, str]:
        return self.prose.answers

    @property
    def amount(self) -> int:
        return sum(map(bool, [*self.answers.values(), *self.written.values()]))


class SubmissionReader:
    def __init__(self, lab: Lab, labs: Mapping[str, list[str]]) -> None:
        self.lab, self.labs, self.versions = lab, labs, versions_of(lab)

    def read(self, folder: Path) -> Work:
        """The copy to grade. Raises CourseError, with the cause, if there is none."""
        paths = [path for path in files_in(folder) if path.name not in EXCHANGE_FILES]
        if sum(".ipynb" in path.name.lower() for path in paths) > MAX_FILES:
            raise CourseError(f"The submission has more than {MAX_FILES} notebooks.")
        copies, problems, damaged = [], [], []
        for path in paths[:MAX_FILES]:
            name = storable(str(path.relative_to(folder)))
            try:
                copies.append(self._work(name, read_cells(path)))
            except _OtherLab as error:
                problems.append(str(error))
            except (CourseError, OSError) as error:
                problems.append(storable(str(error)))
                if ".ipynb" in name.lower():
                    damaged.append(problems[-1])
        usual = f"{self.lab.id}.ipynb"
        best = max(copies, key=lambda work: (work.amount, work.file == usual), default=None)
        # Beside a file that cannot be read, an untouched copy is no evidence of a zero.
        if best is None or (not best.amount and problems):
            raise CourseError(" ".join(problems[:3]) or "The submission has no files.")
        rivals = [
            work.file
            for work in copies
            if work.amount and (work.answers, work.written) != (best.answers, best.written)
        ]
        if rivals:
            best.flags.append(
                f"{best.file} was graded, but {', '.join(rivals)} has different work."
            )
        best.flags += [f"{best.file} was graded, but {problem}" for problem in damaged]
        beside = (folder / best.file).parent
        best.files = {Path(os.path.relpath(path, beside)).as_posix(): path for path in paths}
        return best

    def _work(self, name: str, cells: list[Cell]) -> Work:
        code = [cell.source for cell in cells if cell.kind == "code"]
        answers = {exercise: answer_cell(exercise, code) for exercise in self.lab.answers}
        work = Work(name, cells, answers, find_written(cells, self.versions))
        found = lab_of(code, self.labs)
        recognised = {cell.grade_id for cell in cells} & self.lab.questions.keys()
        mentioned = lab_of(code, {self.lab.id: list(self.lab.answers)})
        if found not in (None, self.lab.id) and not any(answers.values()):
            raise _OtherLab(f"{name} is a notebook of {found}, not of {self.lab.id}.")
        if not (mentioned or recognised):
            raise _OtherLab(f"{name} has none of {self.lab.id}'s exercises.")
        return work


class _OtherLab(CourseError):
    """A sound notebook that belongs elsewhere."""
