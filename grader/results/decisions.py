"""A decision about the roster or late work can move marks. The instructor is told which."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nbgrader.api import Gradebook

from grader.authoring.labs import Lab
from grader.bridge.gradebook import transaction
from grader.course import Course
from grader.grading.deadline import Deadline
from grader.results.marks import Mark, Status
from grader.results.standings import standings


@contextmanager
def deciding(course: Course, gradebook: Gradebook, labs: Sequence[Lab]) -> Iterator[list[str]]:
    """Commits what the block wrote, and then fills the list with a line for each moved mark."""
    before = {
        (lab.id, id_): _outcome(each.mark)
        for lab in labs
        for each in standings(course, gradebook, lab.id)
        for id_ in each.seat.own or [each.seat.student]
    }
    moved: list[str] = []
    with transaction(gradebook):
        yield moved
        for lab in labs:
            Deadline(course, gradebook, lab).settle_all()
    for lab in labs:
        for each in standings(course, gradebook, lab.id):
            known = (before.get((lab.id, id_)) for id_ in (*each.seat.own, each.seat.student))
            old, new = next(filter(None, known), Status.NOT_SUBMITTED), _outcome(each.mark)
            if old != new:
                moved.append(f"  {lab.id}, {each.seat.who}: {old} -> {new}")
    if moved:
        moved.insert(0, "Marks that moved:")


def _outcome(mark: Mark) -> str:
    return mark.status if mark.total is None else f"{mark.total:g}"
