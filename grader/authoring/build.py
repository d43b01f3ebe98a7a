"""Generating release/ and solutions/ from source/, and registering it all in the gradebook.

`lmgrader build`, `nbgrader generate_assignment` and formgrader's Generate button all come here.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from course_lib.checks.lab_checks import BESIDE
from course_lib.errors import CourseError
from course_lib.files import atomic_writer
from grader.authoring.distribution import tree
from grader.authoring.handed_out import remember_release
from grader.authoring.labs import Lab, lab_ids, load_lab, read_notebook
from grader.authoring.leaks import (
    refuse_open_model_answers,
    refuse_open_solutions,
    refuse_stray_files,
)
from grader.authoring.names import is_outdated
from grader.authoring.rubrics import Question, load_questions, points_at_odds
from grader.authoring.self_checks import require_current, self_check_files, write_self_checks
from grader.bridge.generating import generate_release, generate_solution
from grader.bridge.gradebook import lock_for_writing, open_gradebook
from grader.bridge.registering import Notebooks, refuse_losses, register
from grader.course import Course, folder_of, lab_lock
from grader.store.records import create_table
from grader.store.rubric_marks import RubricMarks, refuse_lost_items
from grader.store.store import Store, open_store

# If nbgrader ever skips its config, it finds this kernel in the gradebook, and runs nothing.
NO_SUCH_KERNEL = '{"name": "nbgrader_config.py-did-not-load", "display_name": "", "language": ""}'
STEPS = ("release", "solution")


@dataclass(frozen=True)
class _Draft:
    """An assignment that has been generated in a scratch folder, as STEP/NAME/."""

    name: str
    lab: Lab | None  # None for a plain nbgrader assignment
    notebooks: Notebooks
    self_checks: dict[str, str]
    questions: dict[str, Question]
    scratch: Path


def build(course: Course, say: Callable[[str], None] = print, only: str = "*") -> None:
    """Builds the labs. Every check that can refuse the change runs before anything is written."""
    with _drafts(course, only) as drafts, ExitStack() as held:
        for draft in drafts:
            held.enter_context(lab_lock(course.directory, draft.name))
        store = held.enter_context(open_store(course))
        gradebook = store.gradebook
        lock_for_writing(gradebook)
        _refuse_losses(gradebook, drafts)
        lines = [line for draft in drafts for line in _register(store, draft)]
        _publish(course, drafts, gradebook)
    for line in lines:
        say(line)


def check_build(course: Course, only: str = "*") -> None:
    """Raises what `build` would raise, and changes nothing."""
    with _drafts(course, only) as drafts, open_gradebook(course.directory) as gradebook:
        lock_for_writing(gradebook)
        create_table(gradebook)  # release 0.1.0 has none. It is never committed
        _refuse_losses(gradebook, drafts)


def require_built(course: Course, name: str) -> None:
    """Refuse a release that is not what the source gives today: it could even be a solution."""
    lab = load_lab(course.directory, name) if name in lab_ids(course.directory) else None
    if lab and is_outdated(read_notebook(lab.source)):
        raise CourseError(
            f"{name} was written for an earlier release, and would not run with this one. "
            "Run `lmgrader upgrade --apply`."
        )
    refuse_stray_files(course.directory, name)
    with tempfile.TemporaryDirectory() as scratch:
        generate_release(course, name, Path(scratch))
        expected = dict(tree(Path(scratch, name), ""))
    if dict(tree(folder_of(course.directory, "release", name), "")) != expected:
        raise CourseError(f"release/{name} does not match its source. Run `lmgrader build`.")
    if lab:
        require_current(lab)


def plain_assignments(course: CourseDirectory) -> list[str]:
    """The folders in source/ that hold ordinary nbgrader notebooks."""
    folders = folder_of(course, "source", ".").glob("[!.]*/")
    names = {folder.name for folder in folders if any(folder.glob("[!.]*.ipynb"))}
    return sorted(names - set(lab_ids(course)))


@contextmanager
def _drafts(course: Course, only: str) -> Iterator[list[_Draft]]:
    labs = lab_ids(course.directory)
    names = [n for n in (*labs, *plain_assignments(course.directory)) if fnmatchcase(n, only)]
    if not names:
        raise CourseError(f"There are no labs in source/{only if only != '*' else ''}.")
    with tempfile.TemporaryDirectory() as folder:
        scratch, drafts = Path(folder), []
        for name in names:
            lab = load_lab(course.directory, name) if name in labs else None
            refuse_stray_files(course.directory, name)
            if lab:
                refuse_open_model_answers(lab)
            notebooks = generate_release(course, name, scratch / "release")
            if lab:
                refuse_open_solutions(lab, scratch / "release" / name)
            generate_solution(course, name, scratch / "solution")
            self_checks = self_check_files(lab) if lab else {}
            questions = load_questions(course.directory, lab) if lab else {}
            drafts.append(_Draft(name, lab, notebooks, self_checks, questions, scratch))
        yield drafts


def _refuse_losses(gradebook: Gradebook, drafts: list[_Draft]) -> None:
    try:
        for draft in drafts:
            refuse_losses(gradebook, draft.name, draft.notebooks, is_lab=bool(draft.lab))
            refuse_lost_items(gradebook, draft.name, draft.questions)
    except CourseError as error:
        raise CourseError(f"{error} Nothing was changed.") from None


def _register(store: Store, draft: _Draft) -> Iterator[str]:
    """Yields what to tell the instructor."""
    register(store.gradebook, draft.name, draft.notebooks, NO_SUCH_KERNEL if draft.lab else "")
    if not (lab := draft.lab):
        yield f"Built {draft.name}, a plain nbgrader assignment"
        return
    automatic, manual = sum(lab.points.values()), sum(lab.questions.values())
    yield f"Built {lab.id}: {automatic:g} automatic points, {manual:g} marked by hand"
    made = draft.scratch / "release" / lab.id
    if others := sorted(map(str, _files(made) - {Path(lab.source.name)})):
        yield f"  Students also get: {', '.join(others)}"
    yield from (f"  {line}" for line in points_at_odds(draft.questions.values()))
    ledger, outdated = store.ledger(lab.id), 0
    for submission in store.gradebook.assignment_submissions(lab.id):
        if graded_version := ledger.graded_version(submission):
            ledger.rescale(submission, graded_version)
            outdated += graded_version.answers.keys() != lab.max_scores.keys()
    if moved := RubricMarks(ledger).follow(draft.questions):
        yield f"Marks that followed a changed rubric: {moved}."
    if outdated:
        yield (
            f"{outdated} submissions were graded with other exercises or questions. They have no "
            f"final mark until you run `lmgrader regrade {lab.id} --apply`."
        )


def _publish(course: Course, drafts: list[_Draft], gradebook: Gradebook) -> None:
    """Moves the drafts into place. All are written first, so that a full disk replaces nothing."""
    labs = [draft.lab for draft in drafts if draft.lab]
    for lab in labs:
        remember_release(lab)
    leftovers: list[Path] = []
    with ExitStack() as replacements:
        for draft in drafts:
            for step in STEPS:
                made = draft.scratch / step / draft.name
                place = folder_of(course.directory, step, draft.name)
                leftovers += [place / path for path in _files(place) - _files(made)]
                for path in _files(made):
                    file = replacements.enter_context(atomic_writer(place / path))
                    file.write((made / path).read_bytes())
                    file.flush()
                    shutil.copymode(made / path, file.name)
        gradebook.db.commit()
    for path in leftovers:
        path.unlink(missing_ok=True)
    for draft in drafts:
        if draft.lab:
            write_self_checks(draft.lab, draft.self_checks)
            remember_release(draft.lab)


def _files(folder: Path) -> set[Path]:
    found = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return {path for path in found if path.parts[0] != BESIDE}
