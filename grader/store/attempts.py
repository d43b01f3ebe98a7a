"""One lab's attempts, with their files. No attempt is ever deleted.

Every attempt's files are kept in records/attempts/. submitted/ID/LAB/, where nbgrader looks, has a
copy of the one that counts. Anything else that turns up there is taken in as a new attempt.
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from course_lib.errors import CourseError
from grader.bridge.gradebook import students_with_submissions, transaction
from grader.course import folder_of, students_of
from grader.store.folders import RECORDS, digest_of, files_in, trusted_timestamp
from grader.store.history import Arrival, Attempt, History
from grader.store.records import Records

HISTORIES = Records("history", History)


class Attempts:
    """One lab's attempts. To change them, first take the lab's lock with `Store.changing`."""

    def __init__(self, course: CourseDirectory, gradebook: Gradebook, lab: str) -> None:
        self.course, self.gradebook, self.lab = course, gradebook, lab
        self.kept = Path(course.root) / RECORDS / "attempts" / lab
        self.scratch = Path(course.root) / RECORDS / f"incoming-{lab}"
        self.reload()

    def reload(self) -> None:
        stored = HISTORIES.all(self.gradebook, self.lab)
        in_folders = students_of(self.course, self.lab)
        # Work whose folder and marks have both been removed was taken back.
        present = {*in_folders, *students_with_submissions(self.gradebook, self.lab)}
        present |= {student for student, each in stored.items() if each.shown != each.counts}
        self.histories = {student: stored.get(student, History()) for student in sorted(present)}
        self._unsaved = [student for student in in_folders if self._take_in(student)]

    def __getitem__(self, student: str) -> History:
        return self.histories.get(student) or History()

    def count(self) -> int:
        return sum(len(history.attempts) for history in self.histories.values())

    def folder(self, student: str, attempt: Attempt) -> Path:
        return self.kept / student / attempt.files[:16]

    def submitted(self, student: str) -> Path:
        return folder_of(self.course, "submitted", self.lab, student)

    def new_scratch(self) -> Path:
        """An empty folder. What a killed command leaves there goes with the next one."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def add(self, student: str, files: Path, new: Attempt, may_count: bool = True) -> Arrival:
        """Adds an attempt.

        It is saved by the next commit, and shown in submitted/ by the next `sync`.
        """
        history = self.histories.setdefault(student, History())
        arrival, attempt = history.add(_of_folder(files, new), may_count)
        self.keep(student, attempt, files)
        if not self.submitted(student).is_dir():
            history.shown = 0
        self.save(student)
        return arrival

    def choose(self, student: str, number: int) -> None:
        """Makes this attempt count until the instructor chooses again, whatever arrives later."""
        history = self[student]
        kept = [each.number for each in history.attempts if self.folder(student, each).is_dir()]
        if number not in kept:
            raise CourseError(
                f"{student} has no attempt {number} at {self.lab}. "
                f"There are: {', '.join(map(str, kept)) or 'none'}."
            )
        history.counts, history.chosen_among = number, len(history.attempts)
        self.save(student)

    def save(self, student: str) -> None:
        HISTORIES.put(self.gradebook, self.lab, student, self[student])

    def keep(self, student: str, attempt: Attempt, files: Path) -> None:
        if not (place := self.folder(student, attempt)).is_dir():
            self._copy(files, place)

    def sync(self) -> None:
        """Commits, and brings submitted/ into line. After a kill, the next call completes it."""
        for student in self._unsaved:
            history = self[student]
            self.keep(student, history.attempts[history.shown - 1], self.submitted(student))
        with transaction(self.gradebook):
            while self._unsaved:
                self.save(self._unsaved.pop())
        behind = {s: each for s, each in self.histories.items() if each.shown != each.counts}
        for student, history in behind.items():
            self._copy(self.folder(student, history.counting), self.submitted(student))
        with transaction(self.gradebook):
            for student, history in behind.items():
                history.shown = history.counts
                self.save(student)

    def _take_in(self, student: str) -> bool:
        """Notes in memory what has turned up in submitted/. True if there is something to save."""
        history, found = self[student], _of_folder(self.submitted(student), Attempt())
        self.histories[student], counting = history, history.counting
        if found.files == counting.files:
            was_behind, history.shown = history.shown != history.counts, history.counts
            return was_behind or not self.folder(student, counting).is_dir()
        if history.shown and found.files == history.attempts[history.shown - 1].files:
            return False
        if history.chosen_among and counting.is_before(found):  # from an exchange of the site's
            history.shown = history.add(found)[1].number
            return True
        if history.attempts and found.time == counting.time:  # an edit is as late as the original
            new = {"files": found.files, "arrived": found.arrived, "tests": "", "answers": {}}
            found = replace(counting, edited=True, **new)  # type: ignore[arg-type]
        history.append(found, counts=True)
        history.shown = history.counts
        return True

    def _copy(self, source: Path, target: Path) -> None:
        """Copies a folder so that the target is at every moment either whole or absent."""
        source.stat()
        (copy := self.new_scratch() / "new").mkdir()
        for path in files_in(source):
            (place := copy / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, place)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            target.rename(copy.with_name("old"))
        copy.rename(target)


def _of_folder(folder: Path, attempt: Attempt) -> Attempt:
    files, handed_in = digest_of(folder), trusted_timestamp(folder)
    return replace(attempt, files=files, time=handed_in, arrived=time.time())
