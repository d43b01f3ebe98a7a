"""Marks by person. `marks.py` has them by submission, which partners share."""

import shutil
from dataclasses import dataclass, replace

from grader.course import folder_of
from grader.grading.seats import Seat
from grader.results.marks import LabMarks, Mark, Status
from grader.store.folders import files_in


@dataclass(frozen=True)
class Standing:
    seat: Seat
    mark: Mark  # under the person's own id and name


def standings(marks: LabMarks) -> list[Standing]:
    result = []
    for seat in marks.seats:
        if seat.excused or not seat.work:
            mark = Mark("", "", Status.EXCUSED if seat.excused else Status.NOT_SUBMITTED)
        else:
            mark = marks.of(seat.work)
            mark = replace(mark, notes=mark.notes + _uncounted(marks, seat.work))
        result.append(Standing(seat, replace(mark, student=seat.student, name=seat.name)))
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
