"""What nbgrader's own tables say of names, times and penalties. They only repeat our records."""

import re
from collections.abc import Callable
from datetime import datetime

from nbgrader.api import Gradebook, Student, SubmittedAssignment


def student_names(gradebook: Gradebook) -> dict[str, str]:
    names = {s.id: " ".join(filter(None, [s.first_name, s.last_name])) for s in gradebook.students}
    return {student: "" if name == student else name for student, name in names.items()}


def name_student(gradebook: Gradebook, student: str, name: str, email: str = "") -> None:
    """Writes a student's name to the gradebook, unless a person has typed one there."""
    record = gradebook.db.get(Student, student) or Student(id=student)
    if not record.first_name:
        # Formgrader does not escape a name, and prints a missing one as "None".
        record.first_name, record.last_name = "", re.sub(r"[<>]", "", name) or student
    record.email = email or record.email
    gradebook.db.add(record)


def show_lateness(
    gradebook: Gradebook,
    submission: SubmittedAssignment,
    time: datetime | None,
    penalty_for: Callable[[float], float | None],
) -> None:
    (notebook,) = submission.notebooks
    gradebook.db.flush()
    gradebook.db.refresh(notebook)  # its score is a query, which a new mark leaves stale
    submission.timestamp = time
    notebook.late_submission_penalty = penalty_for(notebook.score) or None
