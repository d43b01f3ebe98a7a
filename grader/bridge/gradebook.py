"""Opening nbgrader's gradebook, and finding things in it."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Protocol

from nbgrader.api import Assignment, Gradebook, MissingEntry, SubmittedAssignment
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import Engine, event, false, update
from sqlalchemy.engine import ExceptionContext

from course_lib.errors import CourseError

_TROUBLES = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that, or wait, and try again",
    sqlite3.SQLITE_FULL: "cannot be written, because the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written. Is the disk full?",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore it from a backup",
    sqlite3.SQLITE_NOTADB: "is damaged. Restore it from a backup",
}


class GradebookUnavailable(CourseError):
    """The gradebook is locked, damaged, or on a full disk."""


class GradedCells(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def max_scores(self) -> Mapping[str, float]: ...


@event.listens_for(Engine, "handle_error")
def _say_what_is_wrong(context: ExceptionContext) -> None:
    """Turns a database error into a clear one, also where nbgrader itself opened the gradebook."""
    code = getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF
    if context.engine and (trouble := _TROUBLES.get(code)):
        line = f"{context.engine.url.database} {trouble}"
        raise GradebookUnavailable(line if line.endswith("?") else f"{line}.")


def open_gradebook(course: CourseDirectory) -> Gradebook:
    return Gradebook(course.db_url, course.course_id)


def lock_for_writing(gradebook: Gradebook) -> None:
    """Locks the gradebook until the commit, so that no marker saves between a read and a write."""
    table = Assignment.__table__
    gradebook.db.execute(update(table).where(false()).values(name=table.c.name))


@contextmanager
def transaction(gradebook: Gradebook) -> Iterator[None]:
    """Saves all that the block writes together, or none of it."""
    try:
        lock_for_writing(gradebook)
        yield
        gradebook.db.commit()
    except BaseException:
        gradebook.db.rollback()
        raise


def assignment_id(gradebook: Gradebook, lab: str) -> str:
    """The id that the lab drew when it was first built. No other course's lab has it."""
    return gradebook.find_assignment(lab).id


def require_registered(gradebook: Gradebook, lab: GradedCells) -> None:
    try:
        cells = gradebook.find_notebook(lab.id, lab.id).grade_cells
    except MissingEntry:
        raise CourseError(f"{lab.id} is not in the gradebook yet. Run `lmgrader build`.") from None
    if {cell.name: cell.max_score for cell in cells} != lab.max_scores:
        raise CourseError(f"{lab.id}'s source has changed. Run `lmgrader build`.")


def find_submission(gradebook: Gradebook, lab: str, student: str) -> SubmittedAssignment | None:
    try:
        return gradebook.find_submission(lab, student)
    except MissingEntry:
        return None


def find_or_add_submission(gradebook: Gradebook, lab: str, student: str) -> SubmittedAssignment:
    """The student's submission in the gradebook. If it has to be added, that commits."""
    if submission := find_submission(gradebook, lab, student):
        return submission
    person = gradebook.update_or_create_student(student)
    # Formgrader prints a name that is missing as "None".
    person.last_name = person.last_name or ("" if person.first_name else student)
    person.first_name = person.first_name or ""
    with gradebook.db.no_autoflush:  # or SQLAlchemy warns about nbgrader's half-built rows
        return gradebook.add_submission(lab, student)


def due_date(gradebook: Gradebook, lab: str) -> datetime | None:
    return gradebook.find_assignment(lab).duedate


def set_due_date(gradebook: Gradebook, lab: str, due: datetime | None) -> None:
    gradebook.find_assignment(lab).duedate = due


def students_with_submissions(gradebook: Gradebook, lab: str) -> set[str]:
    query = gradebook.db.query(SubmittedAssignment.student_id).join(Assignment)
    return {student for (student,) in query.filter(Assignment.name == lab)}
