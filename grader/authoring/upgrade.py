"""Bringing a course folder up to the installed release, and keeping the instructor's edits.

Each file, and each cell of a lab, is compared three ways: as it was shipped to this course, as
it is now, and as the installed release has it. Only what the instructor left alone is replaced.
"""

import copy
import shutil
import tempfile
import textwrap
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from nbgrader.coursedir import CourseDirectory

from course_lib.checks.finding.cells import undefined_names
from course_lib.earlier_editions import changes_needed, with_current_imports
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.build import check_build
from grader.authoring.distribution import SHIPPED, course_files
from grader.authoring.labs import grade_id, notebook_bytes, read_notebook
from grader.authoring.names import code_of, imports_lacking
from grader.authoring.shipped_record import ShippedRecord, cell_digest, digest
from grader.course import Course

_ONLY_GROW = (".gitignore", ".gitattributes")  # a missing line there could publish students' work


@dataclass
class Upgrade:
    record: ShippedRecord  # of the installed release
    writes: dict[str, bytes] = field(default_factory=dict)  # by path in the course
    removals: list[str] = field(default_factory=list)  # paths in the course
    changes: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # edits that stand in the way of a change

    def rehearse(self, course: Course) -> None:
        """Refuse, before anything is written, if the upgraded course would not build."""
        with tempfile.TemporaryDirectory() as scratch:
            for name in ("source", "exercises", "release"):
                if (course.root / name).is_dir():
                    shutil.copytree(course.root / name, Path(scratch, name))
            self._write(Path(scratch))
            config = copy.deepcopy(course.config)
            config.CourseDirectory.update(root=scratch, db_url=course.directory.db_url)
            try:
                check_build(Course(CourseDirectory(config=config), config))
            except CourseError as error:
                cause = str(error).replace(f"{scratch}/", "")
                raise CourseError(f"Nothing was upgraded, as it would not build. {cause}") from None

    def apply(self, root: Path) -> None:
        self._write(root)
        for path in self.removals:
            (root / path).unlink()
        self.record.save(root)  # last, so that an interrupted upgrade is completed by the next

    def _write(self, root: Path) -> None:
        for path, content in self.writes.items():
            write_atomically(root / path, content)


def plan_upgrade(root: Path) -> Upgrade:
    return _Planner(root).upgrade


class _Planner:
    def __init__(self, root: Path) -> None:
        self.root, self.was, new = root, ShippedRecord.load(root), course_files()
        self.upgrade = Upgrade(ShippedRecord.of(new))
        self.now = self.upgrade.record
        self.labs = {
            path: read_notebook(root / path)
            for path in self.now.cells.keys() & self.was.cells.keys()
            if (root / path).exists()
        }
        self.own_exercises = self._edited_exercises()
        added: dict[str, None] = {}
        for path, content in new.items():
            if path in self.labs:
                self._merge_lab(path, nbformat.reads(content.decode(), 4))
            elif (root / path).exists():
                self._merge_file(path, content)
            elif path not in self.was.files and path not in self.was.cells:  # or it was deleted
                self.upgrade.writes[path] = content
                added[f"exercises/{name}/" if (name := _exercise_of(path)) else path] = None
        for file in sorted(root.glob("source/*/*.ipynb")):
            if file.stem == file.parent.name:
                self._update_own_lab(file.relative_to(root).as_posix(), new)
        self._remove_retired_guides()
        if added:
            self.upgrade.changes.append(
                textwrap.fill(f"Add {', '.join(added)}", 100, break_on_hyphens=False)
            )

    def _remove_retired_guides(self) -> None:
        """Removes pages that the release no longer has, unless the instructor has edited them."""
        for file in sorted(self.root.glob("docs/*.md")):
            path = f"docs/{file.name}"
            if path not in self.now.files and digest(file.read_bytes()) == self.was.files.get(path):
                self.upgrade.removals.append(path)
                self.upgrade.changes.append(f"Remove {path}")

    def _edited_exercises(self) -> set[str]:
        """The exercises whose answer, probe or catalogue was edited. All three are then kept."""
        edited = {
            _exercise_of(path)
            for path, now in self.now.files.items()
            if (self.root / path).exists()
            and digest((self.root / path).read_bytes()) not in (now, self.was.files.get(path))
        }
        for path, notebook in self.labs.items():
            edited |= {
                grade_id(cell)
                for cell in notebook.cells
                if cell.cell_type == "code"
                and cell.metadata.get("nbgrader", {}).get("solution")
                and cell_digest(cell)
                not in (*self.was.cells[path].values(), *self.now.cells[path].values())
            }
        return edited - {""}

    def _merge_file(self, path: str, new: bytes) -> None:
        mine, was = (self.root / path).read_bytes(), self.was.files.get(path)
        if path in _ONLY_GROW:
            if lines := [line for line in new.splitlines() if line not in mine.splitlines()]:
                self.upgrade.writes[path] = b"\n".join([*mine.splitlines(), *lines, b""])
                self.upgrade.changes.append(f"Add {len(lines)} lines to {path}")
        elif digest(new) in (digest(mine), was):
            return
        elif digest(mine) == was and _exercise_of(path) not in self.own_exercises:
            self.upgrade.writes[path] = new
            self.upgrade.changes.append(f"Replace {path}")
        else:
            self.upgrade.kept.append(f"{path}; the release's is {SHIPPED / path}")

    def _merge_lab(self, path: str, new: NotebookNode) -> None:
        notebook, was, now = self.labs[path], self.was.cells[path], self.now.cells[path]
        # Some tools renumber cells, so a cell is known by its text first.
        by_text = {text: id for id, text in (*now.items(), *was.items())}
        mine = {
            by_text.get(cell_digest(cell)) or grade_id(cell) or cell.get("id"): cell
            for cell in notebook.cells
        }
        frozen = {  # the answer of an edited exercise, and the contract above it
            part.id
            for contract, answer in zip(new.cells, new.cells[1:], strict=False)
            if grade_id(answer) in self.own_exercises
            for part in (contract, answer)
        }
        changes, place = [], 0
        for cell in new.cells:
            if own := mine.get(cell.id):
                place = _place_of(own, notebook) + 1
                if now[cell.id] in (cell_digest(own), was.get(cell.id)):
                    continue
                if cell_digest(own) == was.get(cell.id) and cell.id not in frozen:
                    # Its metadata stays, and with it the course's points.
                    notebook.cells[place - 1] = NotebookNode(cell, metadata=own.metadata)
                    changes.append(f"replace {_title(own)}")
                else:
                    where = f"the release's is in {SHIPPED / path}"
                    self.upgrade.kept.append(f"{_title(own)} in {path}; {where}")
                    if cell.cell_type == "code" and (lacking := imports_lacking(own, cell)):
                        notebook.cells.insert(place, new_code_cell("\n".join(lacking)))
                        place += 1
                        changes.append(f"add the release's new imports under {_title(own)}")
            elif cell.id not in was:
                notebook.cells.insert(place, cell)
                place += 1
                changes.append(f"add {_title(cell)}")
        for id, own in mine.items():
            if id not in now and cell_digest(own) == was.get(id):
                del notebook.cells[_place_of(own, notebook)]
                changes.append(f"remove {_title(own)}")
        changes += _follow_the_library(path, notebook)
        if changes:
            self._refuse_undefined_names(path, new)
            self._rewrite(path, notebook, changes)

    def _update_own_lab(self, path: str, shipped: Collection[str]) -> None:
        """Corrects the imports of a lab that the instructor wrote."""
        if path not in shipped:
            notebook = read_notebook(self.root / path)
            if changes := _follow_the_library(path, notebook):
                self._rewrite(path, notebook, changes)

    def _rewrite(self, path: str, notebook: NotebookNode, changes: list[str]) -> None:
        self.upgrade.writes[path] = notebook_bytes(notebook)
        self.upgrade.changes.append("\n    ".join([f"In {path}:", *changes]))

    def _refuse_undefined_names(self, path: str, new: NotebookNode) -> None:
        """Refuses a merged lab that uses a name which only the merge has left undefined."""
        sides = code_of(read_notebook(self.root / path)), code_of(new)
        if broken := undefined_names(code_of(self.labs[path])).difference(
            *map(undefined_names, sides)
        ):
            raise CourseError(
                f"Nothing was upgraded: with your edits, no cell of {path} would define "
                f"{', '.join(sorted(broken))}. Move your edits into cells of their own, or take "
                f"the release's cells from {SHIPPED / path}."
            )


def _follow_the_library(path: str, notebook: NotebookNode) -> list[str]:
    """Brings the imports up to date, and refuses a cell that needs more. Returns the changes."""
    changes = []
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        if needed := changes_needed(cell.source):
            raise CourseError(
                f"Nothing was upgraded: {_title(cell)} in {path} would not run. {' '.join(needed)} "
                f"The release's lab is {SHIPPED / path}."
            )
        if (source := with_current_imports(cell.source)) != cell.source:
            changes.append(f"update the imports of {_title(cell)}")
            cell.source = source
    return changes


def _exercise_of(path: str) -> str:
    return path.split("/")[1] if path.startswith("exercises/") else ""


def _place_of(cell: NotebookNode, notebook: NotebookNode) -> int:
    return next(place for place, other in enumerate(notebook.cells) if other is cell)


def _title(cell: NotebookNode) -> str:
    first_line = cell.source.strip().partition("\n")[0][:60]
    return f"the cell {grade_id(cell) or repr(first_line)}"
