"""A sheet, a download or a decision can move marks. The instructor is told what moved."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from grader.authoring.labs import Lab
from grader.results.marks import LabMarks, Mark, Status
from grader.results.student_marks import student_marks, withdraw_outdated_feedback
from grader.store.roster import NAME, Roster
from grader.store.store import Store


@contextmanager
def reporting_changes(store: Store, labs: Sequence[Lab]) -> Iterator[list[str]]:
    """Locks these labs while the block changes the store, and then lists what has changed."""
    news: list[str] = []
    with ExitStack() as held:
        for lab in labs:
            held.enter_context(store.changing(lab.id))
        roster = copy.deepcopy(store.roster)
        before = {
            (lab.id, id_): _outcome(each.mark)
            for lab in labs
            for each in student_marks(LabMarks(store, lab))
            for id_ in each.enrollment.own or [each.enrollment.student]
        }
        yield news
        moved = [line for lab in labs for line in _settle(store, lab, before)]
    changes = list(_changes(roster, store.roster))
    for title, lines in {"Changed on the roster:": changes, "Marks that moved:": moved}.items():
        news += [title, *(f"  {line}" for line in lines)] if lines else []


def _settle(store: Store, lab: Lab, before: dict[tuple[str, str], str]) -> Iterator[str]:
    """Updates penalties and feedback after a change, and yields a line for each mark that moved."""
    store.attempts(lab.id).sync()
    marks = LabMarks(store, lab)
    with store.transaction():
        marks.settle()
    withdraw_outdated_feedback(marks)
    for each in student_marks(marks):
        known = (
            before.get((lab.id, id_)) for id_ in (*each.enrollment.own, each.enrollment.student)
        )
        old, new = next(filter(None, known), Status.NOT_SUBMITTED), _outcome(each.mark)
        if old != new and (old, new) != (Status.NOT_SUBMITTED, Status.NOT_GRADED):
            yield f"{lab.id}, {each.enrollment.who}: {old} -> {new}"


def _changes(old: Roster, new: Roster) -> Iterator[str]:
    for student, was in old.people.items():
        if not (person := new.people.get(student)):
            yield f"{student} is the same student as {min(new.known_as(student))}."
            continue
        facts = was.ids | {NAME: was.name}, person.ids | {NAME: person.name}
        for kind, value in facts[0].items():
            if value and value != facts[1][kind]:
                yield f"{student}: the {kind} {value} is now {facts[1][kind]}."
    for lab, rows in old.participants.items():
        for number, was_row in rows.items():
            row = new.participants[lab].get(number, was_row)
            if row.group != was_row.group:
                yield f"{lab}, {row.student}: now in {row.group or 'no group'}."
            elif row.moved_to not in (None, was_row.moved_to):
                yield (
                    f"{lab}, {row.student}: now in {row.moved_to or 'no group'}, but the work of "
                    f"{row.group} still counts. To give them another's, name one of its members: "
                    f"`lmgrader set {lab} --partners MEMBER {row.student}`."
                )


def _outcome(mark: Mark) -> str:
    return mark.status if mark.total is None else f"{mark.total:g}"
