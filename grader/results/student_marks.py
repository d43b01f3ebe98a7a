"""Marks by student. `marks.py` has them by submission, which partners share."""

import shutil
from dataclasses import dataclass, replace

from grader.course import folder_of
from grader.grading.enrollments import Enrollment
from grader.results.marks import LabMarks, Mark, Status
from grader.store.folders import files_in


@dataclass(frozen=True)
class StudentMark:
    enrollment: Enrollment
    mark: Mark  # under the person's own id and name


def student_marks(marks: LabMarks) -> list[StudentMark]:
    result = []
    for enrollment in marks.enrollments:
        if enrollment.excused or not enrollment.work:
            mark = Mark("", "", Status.EXCUSED if enrollment.excused else Status.NOT_SUBMITTED)
        else:
            mark = marks.of(enrollment.work)
            mark = replace(mark, notes=mark.notes + _uncounted(marks, enrollment.work))
        result.append(
            StudentMark(enrollment, replace(mark, student=enrollment.student, name=enrollment.name))
        )
    return result


def withdraw_outdated_feedback(marks: LabMarks) -> None:
    """Deletes each page in feedback/ that no longer shows the current marks and comments."""
    for submission in marks.attempts.histories:
        folder = folder_of(marks.attempts.course, "feedback", marks.lab.id, submission)
        if not (path := folder / f"{marks.lab.id}.html").exists():
            continue
        page, mark = path.read_text(encoding="utf-8", errors="replace"), marks.of(submission)
        # The pages of earlier releases have no stamp, so their total is all that can be compared.
        is_old = 'name="marks"' not in page and mark.total is not None
        expected = f"{mark.total:g} of {marks.lab.max_total:g}" if is_old else mark.stamp
        if expected not in page or not marks.counts(submission):
            shutil.rmtree(folder)


def _uncounted(marks: LabMarks, work: str) -> list[str]:
    def contents(submission: str) -> set[bytes]:
        return {path.read_bytes() for path in files_in(marks.attempts.submitted(submission))}

    others = {own for member in marks.teams[work] for own in member.own} - {work}
    return [
        f"The work of {work} counts, and the different work of {other} does not."
        for other in sorted(others)
        if contents(other) != contents(work)
    ]
