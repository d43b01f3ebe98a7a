"""Entering an assignment's cells in the gradebook, in the caller's one transaction.

nbgrader's own SaveCells commits cell by cell, and finds a conflict only after the release is gone.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from nbformat import NotebookNode
from nbgrader import api, utils

from course_lib.errors import CourseError

Notebooks = Mapping[str, NotebookNode]  # by name, with their hidden tests
_Key = tuple[type, str]  # one of nbgrader's cell tables, and a grade id


def refuse_losses(gradebook: api.Gradebook, name: str, notebooks: Notebooks, is_lab: bool) -> None:
    assignment = _find(gradebook, name)
    if not assignment or not assignment.submissions:
        return
    if changed := {notebook.name for notebook in assignment.notebooks} ^ notebooks.keys():
        raise CourseError(
            f"{name} has marks, so its notebooks cannot be added, removed or renamed "
            f"({', '.join(sorted(changed))}). Undo that, or make a new assignment."
        )
    for notebook in assignment.notebooks:
        stored, wanted = _stored(notebook), dict(_wanted(notebooks[notebook.name]))
        if not is_lab and (changed := {cell for _, cell in stored.keys() ^ wanted.keys()}):
            raise CourseError(
                f"{name} has marks, so nbgrader cannot add, remove or rename its graded cells "
                f"({', '.join(sorted(changed))}). Undo that. To drop one, give it 0 points."
            )
        for key, cell in stored.items():
            if key not in wanted:
                _refuse_removal(name, cell)
            elif "max_score" in wanted[key]:
                _refuse_fewer_points(name, cell, wanted[key]["max_score"])


def register(gradebook: api.Gradebook, name: str, notebooks: Notebooks, kernelspec: str) -> None:
    """Enters the notebooks' cells in the gradebook.

    A `kernelspec`, if given, replaces their own.
    """
    session = gradebook.db
    assignment = _find(gradebook, name) or api.Assignment(name, course_id=gradebook.course_id)
    session.add(assignment)
    known = {notebook.name: notebook for notebook in assignment.notebooks}
    for gone in known.keys() - notebooks.keys():
        for row in (*_stored(known[gone]).values(), known[gone]):
            session.delete(row)
    for title, content in notebooks.items():
        notebook = known.get(title) or api.Notebook(name=title, assignment=assignment)
        notebook.kernelspec = kernelspec or json.dumps(content.metadata.get("kernelspec", {}))
        session.add(notebook)
        _update_cells(gradebook, notebook, dict(_wanted(content)))
    session.flush()
    session.expire_all()


def _update_cells(
    gradebook: api.Gradebook, notebook: api.Notebook, wanted: Mapping[_Key, dict[str, Any]]
) -> None:
    session, stored, submissions = gradebook.db, _stored(notebook), list(notebook.submissions)
    for key in stored.keys() - wanted.keys():
        for row in (*_grades(stored[key]), *_comments(stored[key]), stored[key]):
            session.delete(row)
    for (table, name), columns in wanted.items():
        if cell := stored.get((table, name)):
            if columns.get("max_score", 0) != getattr(cell, "max_score", 0):
                _scale(cell, columns["max_score"])
            for column, value in columns.items():
                setattr(cell, column, value)
            continue
        session.add(cell := table(name=name, notebook=notebook, **columns))
        session.flush()
        if row_table := {api.GradeCell: api.Grade, api.SolutionCell: api.Comment}.get(table):
            session.add_all(row_table(cell_id=cell.id, notebook_id=s.id) for s in submissions)


def _scale(cell: api.BaseCell, max_score: float) -> None:
    for grade in _grades(cell):
        if grade.auto_score and cell.max_score:
            grade.auto_score = round(grade.auto_score / cell.max_score * max_score, 4)


def _refuse_removal(assignment: str, cell: Any) -> None:
    typed = {g.student.id for g in _grades(cell) if g.manual_score is not None or g.extra_credit}
    typed |= {comment.student.id for comment in _comments(cell) if comment.manual_comment}
    if typed:
        raise CourseError(
            f"{assignment}: a person has entered marks or comments for {cell.name} "
            f"({_some(typed)}), and removing or renaming the cell would lose them. "
            "Undo that, or clear them in formgrader first."
        )
    if earned := {grade.student.id for grade in _grades(cell) if grade.auto_score}:
        raise CourseError(
            f"{assignment}: students have points for {cell.name} ({_some(earned)}), and removing "
            "or renaming the cell would lose them. Undo that. To drop the exercise, give it "
            "0 points and build; after that you can remove it."
        )


def _refuse_fewer_points(assignment: str, cell: api.BaseCell, max_score: float) -> None:
    if max_score >= cell.max_score:
        return
    if above := [grade for grade in _grades(cell) if (grade.manual_score or 0) > max_score]:
        highest = max(grade.manual_score for grade in above)
        raise CourseError(
            f"{assignment}: {cell.name} has a manual mark of {highest:g}, above its new "
            f"{max_score:g} points. Lower it first ({_some({g.student.id for g in above})}). "
            "If it came from a rubric, lower the items and build, and then lower the points."
        )


def _wanted(notebook: NotebookNode) -> Iterator[tuple[_Key, dict[str, Any]]]:
    """The rows that nbgrader keeps for a notebook's cells."""
    for cell in notebook.cells:
        tags, kind = cell.metadata.get("nbgrader", {}), {"cell_type": cell.cell_type}
        for table, has_row in ((api.GradeCell, utils.is_grade), (api.TaskCell, utils.is_task)):
            if has_row(cell):
                yield (table, tags["grade_id"]), kind | {"max_score": float(tags["points"])}
        if utils.is_solution(cell):
            yield (api.SolutionCell, tags["grade_id"]), {}
        if any(tags.get(role) for role in ("grade", "solution", "locked", "task")):
            original = {"source": cell.source, "checksum": tags.get("checksum")}
            locked = {"locked": utils.is_locked(cell)}
            yield (api.SourceCell, tags["grade_id"]), kind | original | locked


def _stored(notebook: api.Notebook) -> dict[_Key, Any]:
    cells = (*notebook.grade_cells, *notebook.solution_cells, *notebook.task_cells)
    return {(type(cell), cell.name): cell for cell in (*cells, *notebook.source_cells)}


def _grades(cell: Any) -> list[api.Grade]:
    return list(getattr(cell, "grades", None) or [])


def _comments(cell: Any) -> list[api.Comment]:
    return list(getattr(cell, "comments", None) or [])


def _find(gradebook: api.Gradebook, name: str) -> api.Assignment | None:
    return gradebook.db.query(api.Assignment).filter_by(name=name).one_or_none()


def _some(students: set[str]) -> str:
    return ", ".join(sorted(students)[:5]) + (", ..." if len(students) > 5 else "")
