"""Moving a student's work from their copy of a lab into a newer version of it."""

import json
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any

from course_lib.checks.finding.cells import has_answer, names_defined, undefined_names
from course_lib.checks.finding.notebook_file import Cell, read_cells
from course_lib.checks.finding.written import StudentCell, describe
from course_lib.checks.saved import SavedLab
from course_lib.earlier_editions import changes_needed, with_current_imports
from course_lib.merging import merged

Json = dict[str, Any]


def carry_over(saved: SavedLab, release: Path) -> tuple[Json, list[str]]:
    """The new notebook with all that the student wrote in it, and what they should look at.

    A cell of the student's takes the place of its counterpart in the new version, or is merged
    with it. If neither is possible, it follows the last cell above it that has a counterpart.
    """
    notebook, new_cells = json.loads(release.read_bytes()), read_cells(release)
    old = json.loads(saved.path.read_bytes())["cells"]
    then = saved.copied_from()
    unchanged = {*then["prose"], *then["code"]}
    places: dict[str, int] = {}
    for number, (cell, raw) in enumerate(zip(new_cells, notebook["cells"], strict=True)):
        places |= dict.fromkeys(filter(None, [cell.source.strip(), raw.get("id")]), number)
    graded = {cell.grade_id: place for place, cell in enumerate(new_cells) if cell.grade_id}

    def counterpart(student_cell: StudentCell, raw: Json) -> int | None:
        if student_cell.question and student_cell.added:
            return graded.get(student_cell.question)
        defined = sorted(names_defined(student_cell.cell.source) & graded.keys())
        if (
            student_cell.cell.kind == "code"
            and defined
            and student_cell.cell.grade_id not in graded
        ):
            return graded[defined[0]] if graded[defined[0]] > above else None
        by_text = places.get(student_cell.cell.source.strip())
        return graded.get(student_cell.cell.grade_id, places.get(str(raw.get("id")), by_text))

    student_cells = saved.written().student_cells
    gone = _names_gone(student_cells, new_cells)
    before, after = defaultdict[int, list[Json]](list), defaultdict[int, list[Json]](list)
    filled, remarks, above = set(), [], -1
    for student_cell, raw in zip(student_cells, old, strict=True):
        place, is_code = counterpart(student_cell, raw), student_cell.cell.kind == "code"
        above = above if place is None else place
        new = None if place is None or place in filled else new_cells[place]
        if new and new.source == student_cell.cell.source and new.kind == student_cell.cell.kind:
            notebook["cells"][above] |= _contents(raw, new.source)  # its outputs
        elif not _is_work(student_cell, saved):
            continue
        elif new and student_cell.question and student_cell.added:
            kept = {key: raw[key] for key in ("attachments",) if key in raw}
            notebook["cells"][above] |= {"source": student_cell.added, **kept}
            filled.add(above)
        elif new and (source := _in_its_place(student_cell, new, saved, unchanged)):
            notebook["cells"][above] |= _contents(raw, source)
            filled.add(above)
        elif not is_code:
            after[above].append(_own_cell(raw, student_cell.added))
        elif changes := _changes(student_cell.cell.source, gone):
            # An outdated form of a given cell goes first, so that the new one has the last word.
            (before if new else after)[above].append(_outdated_cell(raw, student_cell, changes))
            remarks.append(f"Your cell needs a change: {_title(student_cell.cell)}")
            remarks += [f"    {change}" for change in changes]
        else:
            after[above].append(_own_cell(raw, with_current_imports(student_cell.cell.source)))
            if new and new.kind == "code":
                remarks.append(f"You edited a cell that has changed. Both are kept: {_title(new)}")

    cells = after[-1]
    for place, raw in enumerate(notebook["cells"]):
        cells += [*before[place], raw, *after[place]]
    remarks += [
        f"The first line of {name} has changed. Compare yours with {release}."
        for name in saved.lab.exercises
        if graded[name] in filled
        and new_cells[graded[name]].source.partition("\n")[0]
        not in "".join(notebook["cells"][graded[name]]["source"])
    ]
    return notebook | {"cells": cells}, remarks


def _is_work(student_cell: StudentCell, saved: SavedLab) -> bool:
    cell = student_cell.cell
    if cell.kind == "code" and any(has_answer(name, cell.source) for name in saved.lab.exercises):
        return True
    return student_cell.origin != "given" and bool(student_cell.added)


def _in_its_place(
    student_cell: StudentCell, new: Cell, saved: SavedLab, unchanged: set[str]
) -> str | None:
    """The text that can stand for both the student's cell and its counterpart, if there is one.

    An exercise's cell is the student's. So is any other that the new version left as it was.
    """
    mine, described = student_cell.cell, describe([new], [])
    if mine.kind != new.kind:
        return None
    is_unchanged = {*described["prose"], *described["code"]} <= unchanged
    if is_unchanged or new.grade_id in saved.lab.exercises:
        return with_current_imports(mine.source) if mine.kind == "code" else mine.source
    if mine.kind != "code" or not student_cell.original:
        return None
    source = merged(student_cell.original, mine.source, new.source)
    return with_current_imports(source) if source and not changes_needed(source) else None


def _names_gone(student_cells: list[StudentCell], new_cells: list[Cell]) -> set[str]:
    """The names that the old notebook defined and used, and that the new one will not define."""
    old = [student_cell for student_cell in student_cells if student_cell.cell.kind == "code"]
    own = [with_current_imports(r.cell.source) for r in old if r.origin != "given"]
    given = [cell.source for cell in new_cells if cell.kind == "code"]
    return undefined_names([*given, *own]) - undefined_names([r.cell.source for r in old])


def _changes(source: str, gone: set[str]) -> list[str]:
    lacking = sorted(gone & undefined_names([source]))
    return changes_needed(source) or [f"The lab no longer defines {name}." for name in lacking]


def _outdated_cell(raw: Json, student_cell: StudentCell, changes: list[str]) -> Json:
    """A cell of the student's, with comments on what to change.

    Until that is done, a tag lets Run All go on past its error.
    """
    note = "".join(f"# TO UPDATE: {change}\n" for change in changes)
    cell = _own_cell(raw, f"{with_current_imports(student_cell.cell.source).rstrip()}\n\n{note}")
    return cell | {"metadata": {"tags": ["raises-exception"]}}


def _title(cell: Cell) -> str:
    return cell.source.strip().partition("\n")[0]


def _contents(raw: Json, source: str) -> Json:
    kept: Json = {
        key: raw[key] for key in ("outputs", "execution_count", "attachments") if key in raw
    }
    return {"source": source, **kept}


def _own_cell(raw: Json, source: str) -> Json:
    blank = {"cell_type": raw["cell_type"], "id": uuid.uuid4().hex[:8], "metadata": {}}
    return blank | _contents(raw, source)
