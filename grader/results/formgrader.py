"""Making formgrader's lists say what the exports say."""

import shutil

from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids, load_lab
from grader.bridge.formgrader import Rows
from grader.course import Course, folder_of, students_of
from grader.results.exports import term_total
from grader.results.marks import LabMarks, Mark, Status
from grader.results.student_marks import student_marks, withdraw_outdated_feedback
from grader.store.store import Store, open_store


def correct_rows(course: Course, assignment: str, rows: Rows) -> None:
    """Puts the exported marks into one of formgrader's lists: an assignment's, or the students'."""
    try:
        with open_store(course) as store:
            if not assignment:
                _correct_totals(store, rows)
            elif assignment in lab_ids(course.directory):
                _correct_marks(LabMarks(store, load_lab(course.directory, assignment)), rows)
    except CourseError as error:
        for row in rows:
            row |= {"status": "unknown", "note": str(error), "is_final": False}


def withdraw_feedback(course: Course, lab: str, student: str) -> None:
    if lab in lab_ids(course.directory):
        shutil.rmtree(folder_of(course.directory, "feedback", lab, student), ignore_errors=True)


def _correct_marks(marks: LabMarks, rows: Rows) -> None:
    withdraw_outdated_feedback(marks)
    by_id = _by_id(marks)
    for row in rows:
        if mark := by_id.get(row["student"]):
            row |= {"score": mark.total or 0.0, "max_score": marks.lab.max_total}
            row |= {"is_final": mark.total is not None, "note": " ".join(mark.notes)}
            row["status"] = (
                f"graded, less {mark.penalty:g} for lateness"
                if mark.total is not None and mark.penalty
                else mark.status
            )
            row["needs_manual_grade"] = mark.status in (
                Status.NEEDS_MARKING,
                Status.UNGRADABLE,
                Status.LATENESS_UNKNOWN,
            )
            row["autograded"] = row.get("autograded") and mark.status != Status.NOT_GRADED


def _correct_totals(store: Store, rows: Rows) -> None:
    course = store.course.directory
    labs = [load_lab(course, lab) for lab in lab_ids(course) if students_of(course, lab)]
    by_lab = [_by_id(LabMarks(store, lab)) for lab in labs]
    absent = Mark("", "", Status.NOT_SUBMITTED)
    for row in rows if labs else ():
        total, possible = term_total(labs, [marks.get(row["id"], absent) for marks in by_lab])
        row |= {"score": total or 0.0, "max_score": possible or 0.0, "is_final": total is not None}
        row |= {"status": "not final yet", "note": "The labs that have been handed in."}


def _by_id(marks: LabMarks) -> dict[str, Mark]:
    """Marks by student id and by submission id, since formgrader lists both."""
    everyone = sorted(student_marks(marks), key=lambda each: not each.enrollment.excused)
    by_submission = {own: each.mark for each in everyone for own in each.enrollment.own}
    return by_submission | {each.enrollment.student: each.mark for each in everyone}
