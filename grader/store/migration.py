"""Bringing a course folder of release 0.1.0 or 0.2.0 into the store. No mark moves.

Those releases kept where an attempt came from in its `.origin.json`, the attempts that do not count
in submitted/ID/.earlier/, and the rest in four kinds of record. Their files go only after the
commit, so a migration that is killed starts again.
"""

import hashlib
import html
import itertools
import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook

from course_lib import versioned
from course_lib.errors import CourseError
from grader.bridge.gradebook import find_submission, transaction
from grader.course import Course, folder_of, notebook_of
from grader.store import verdict as verdicts
from grader.store.attempts import Attempts
from grader.store.folders import TIMESTAMP, digest_of, files_in, secret_seed, trusted_timestamp
from grader.store.graded_version import (
    Answer,
    EarlierMark,
    GradedVersion,
    code_answer,
    short_digest,
)
from grader.store.history import Attempt, History, Origin
from grader.store.records import Records, create_table, take_out
from grader.store.view import student_names

_DONE = Records("store", dict)
_SEED, _ORIGIN, _EARLIER = ".hidden-seed", ".origin.json", ".earlier"


@dataclass
class _Choice:
    counts: int = 0
    among: int = 0


def migrate(course: Course, gradebook: Gradebook) -> None:
    create_table(gradebook)
    if _DONE.all(gradebook, ""):
        return
    with transaction(gradebook):
        if _DONE.all(gradebook, ""):  # another command was first
            return
        migration = _Migration(course, gradebook)
        for assignment in gradebook.assignments:
            migration.take_lab(assignment.name)
        _DONE.put(gradebook, "", "migrated", {})
    if (shipped := course.root / ".shipped.json").exists():
        shipped.rename(course.root / "shipped.json")
    for path in [*migration.leftovers, *course.root.glob(".import-*"), course.root / _SEED]:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        if path.parent.name == _EARLIER:
            with suppress(OSError):  # until its last lab has gone
                path.parent.rmdir()


class _Migration:
    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self.course, self.gradebook, self.names = course, gradebook, student_names(gradebook)
        kinds = "basis", "attempts", "lateness", "failure"
        self.old = {kind: take_out(gradebook, kind) for kind in kinds}
        self.leftovers: list[Path] = []
        seed = course.root / _SEED
        # Release 0.2.0 made handed-out/, and drew the seed when it first graded.
        is_bare = (course.root / "handed-out").is_dir() and not any(course.root.glob(".*"))
        if not seed.exists() and (self.old["basis"] or (is_bare and self.names)):
            raise CourseError(
                f"This course was copied without its hidden files: {_SEED}, .shipped.json, and "
                f"each {_ORIGIN} and {_EARLIER}/ in submitted/. Copy it again, whole. If they are "
                f"lost, make an empty {_SEED}, and import each lab's download again."
            )
        secret_seed(course.root, seed.read_text("utf-8-sig").strip() if seed.exists() else "")

    def take_lab(self, lab: str) -> None:
        attempts = Attempts(self.course.directory, self.gradebook, lab)
        # A switch that was cut off can leave a student with earlier attempts alone.
        shelves = Path(self.course.root, self.course.directory.submitted_directory)
        shelved = (path.parents[1].name for path in shelves.glob(f"*/{_EARLIER}/{lab}"))
        for student in {*attempts.histories, *shelved}:
            attempts.histories[student] = self._history(attempts, student)
            attempts.save(student)
        self.leftovers.append(attempts.scratch)

    def _history(self, attempts: Attempts, student: str) -> History:
        key, current = (attempts.lab, student), attempts.submitted(student)
        shelf = current.parent / _EARLIER / attempts.lab
        folders = {int(path.name): path for path in shelf.glob("*/") if path.name.isdecimal()}
        if current.is_dir():  # it has the number that is missing among the others
            folders[next(n for n in itertools.count(1) if n not in folders)] = current
        choice, choice_file = _Choice(), shelf.with_name(f"{shelf.name}.json")
        if choice_file.exists():
            choice = versioned.load(choice_file, _Choice, 1)
        history, by_old_digest = History(failure=self.old["failure"].get(key, "")), {}
        for number, folder in sorted(folders.items()):
            digest = _old_digest(folder)
            attempt = self._attempt(key, folder, digest)
            attempts.keep(student, attempt, folder)
            is_chosen = number == choice.counts or (
                folder == current and choice.counts not in folders
            )
            history.append(attempt, counts=is_chosen)
            history.shown = attempt.number if folder == current else history.shown
            if folder == current or digest not in by_old_digest:
                by_old_digest[digest] = attempt
        history.chosen_among = min(choice.among, len(folders))
        self._take_marks(key, history, by_old_digest)
        self.leftovers += [shelf, choice_file, current / _ORIGIN]
        return history

    def _attempt(self, key: tuple[str, str], folder: Path, digest: str) -> Attempt:
        origin, student = Origin(), key[1]
        with suppress(FileNotFoundError, versioned.Damaged):
            origin = versioned.load(folder / _ORIGIN, Origin, 2)
        if not origin.number:  # version 1 kept these as the submission's id and its student's name
            origin = replace(origin, number=student, name=self.names.get(student, ""))
        attempt = Attempt(0, digest_of(folder), origin, time=trusted_timestamp(folder))
        said = self.old["lateness"].get(key, {}).get(digest, {})
        attempt.late_as_set = said.get("instructor")
        attempt.late_in_worksheet = {"": said["worksheet"]} if "worksheet" in said else {}
        if scored := self.old["attempts"].get(key, {}).get(digest):
            attempt.tests = scored["tests"]
            attempt.answers = {cell: Answer(*answer) for cell, answer in scored["answers"].items()}
        return attempt

    def _take_marks(
        self, key: tuple[str, str], history: History, found: dict[str, Attempt]
    ) -> None:
        if not (submission := find_submission(self.gradebook, *key)):
            return
        saved = self.old["basis"].get(key, {})
        if saved.get("submission") == submission.id:
            answers = {cell: Answer(**answer) for cell, answer in saved["answers"].items()}
            graded_version: GradedVersion | None = GradedVersion(
                0, saved["attempt"], saved["tests"], answers
            )
        else:
            saved, graded_version = (
                {},
                _graded_version_of_0_1(notebook_of(self.course.directory, "autograded", *key)),
            )
        if not graded_version:
            return
        if not history.counts:  # its files were removed after grading
            origin = Origin(number=key[1], name=self.names.get(key[1], ""))
            history.append(
                found.setdefault(graded_version.files, Attempt(0, graded_version.files, origin)),
                True,
            )
            history.shown = history.counts
        for mark in saved.get("earlier", []):
            files = mark.pop("attempt")
            graded_version.earlier.append(
                EarlierMark(files=getattr(found.get(files), "files", files), **mark)
            )
        if marked := found.get(graded_version.files):
            marked.time = submission.timestamp or marked.time
            graded = folder_of(self.course.directory, "autograded", *key)
            if marked.files != graded_version.files and (verdict := verdicts.load(graded)):
                verdicts.save(graded, replace(verdict, submission_digest=marked.files))
            graded_version.attempt, graded_version.files = marked.number, marked.files
        history.graded_version, history.submission = graded_version, submission.id


def _old_digest(folder: Path) -> str:
    """The digest that release 0.2.0 took, of the first 20 MB of the first 30 files."""
    digest = hashlib.sha256()
    for path in sorted({*files_in(folder)[:30], *folder.glob(TIMESTAMP)}):
        with path.open("rb") as file:
            digest.update(os.fsencode(path.relative_to(folder)) + file.read(20_000_001))
    return digest.hexdigest()


def _graded_version_of_0_1(marked_notebook: Path) -> GradedVersion | None:
    """That release kept no record, but its verdict and marked notebook show what was marked."""
    if not (verdict := verdicts.load(marked_notebook.parent)) or not marked_notebook.exists():
        return None
    cells: list[Any] = json.loads(marked_notebook.read_bytes())["cells"]
    graded_version = GradedVersion(0, verdict.submission_digest, verdict.grader_digest, {})
    tagged = [(cell["metadata"].get("nbgrader", {}), "".join(cell["source"])) for cell in cells]
    sources = {tags.get("grade_id"): source for tags, source in tagged}
    has_other_text = any(cell.get("id") == "other-text" for cell in cells)
    for cell in (tags["grade_id"] for tags, _ in tagged if tags.get("grade")):
        name = cell.removeprefix("test_")
        if verdict.status != "graded":
            answer = Answer(graded_version.files, None)
        elif name in verdict.exercises:
            answer = code_answer(sources[name], verdict.exercises[name].share)
        else:
            shown = re.fullmatch(r"<pre[^>]*>(.*)</pre>", sources[cell], re.DOTALL)
            text = html.unescape(shown[1]) if shown else ""
            share = None if text or has_other_text else 0.0
            answer = Answer(short_digest([text.split(), []]), share, text)  # words, and no pictures
        graded_version.answers[cell] = answer
    return graded_version
