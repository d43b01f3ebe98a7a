"""Marks as CSV: the plug-in behind `nbgrader export`, a lab's table, and the term's."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nbgrader.api import Assignment, Gradebook, Student
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import ExportPlugin

from course_lib.errors import CourseError
from grader.authoring.labs import TEST_PREFIX, Lab, lab_ids, load_lab
from grader.bridge.gradebook import find_submission
from grader.course import Course
from grader.grading.enrollments import Enrollment
from grader.results.marks import LabMarks, Mark, Status
from grader.results.spreadsheet import write_csv
from grader.results.student_marks import StudentMark, student_marks
from grader.store.roster import EMAIL, ID_NUMBER, LOGIN, Roster
from grader.store.store import Store, open_store

COLUMNS = (
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score", "status", "note", "comments"),
)
_FOR_EXCEL = "utf-8-sig"  # without the byte-order mark, Excel garbles names


class StatusCsvExport(ExportPlugin):
    """Exports nbgrader's columns, and then a status.

    A score that does not exist is blank, not 0.
    """

    def export(self, gradebook: Gradebook) -> None:
        with open_store(Course(CourseDirectory(config=self.config), self.config)) as store:
            self._export(store, store.gradebook)

    def _export(self, store: Store, gradebook: Gradebook) -> None:
        students = {student.id: student for student in gradebook.students}
        rows: list[Sequence[object]] = [COLUMNS]
        for assignment in gradebook.assignments:
            if not self.assignment or assignment.name in map(str, self.assignment):
                rows += [
                    _row(gradebook, assignment, students.get(each.enrollment.student), each)
                    for each in _student_marks(store, assignment.name)
                    if not self.student
                    or not each.enrollment.ids.isdisjoint(map(str, self.student))
                ]
        path = Path(self.to or "grades.csv")
        if not self.to and path.exists() and not path.read_bytes().startswith(b"assignment,"):
            raise CourseError(f"That would overwrite your sheet {path}. Name a file with --to.")
        self.log.info("Exporting grades to %s", path)
        write_csv(path, rows)


def _student_marks(store: Store, assignment: str) -> Iterator[StudentMark]:
    course, gradebook = store.course.directory, store.gradebook
    if assignment in lab_ids(course):
        yield from student_marks(LabMarks(store, load_lab(course, assignment)))
        return
    for student in gradebook.students:  # an assignment that stock nbgrader graded has no verdicts
        mark = Mark(student.id, "", Status.NOT_SUBMITTED)
        if submission := find_submission(gradebook, assignment, student.id):
            mark.status = Status.NEEDS_MARKING if submission.needs_manual_grade else Status.GRADED
            mark.scores = {assignment: submission.score}
            mark.penalty = submission.late_submission_penalty
        yield StudentMark(Enrollment(student.id, "", work=student.id), mark)


def _row(
    gradebook: Gradebook, assignment: Assignment, student: Student | None, student_mark: StudentMark
) -> list[object]:
    mark, student = student_mark.mark, student or Student(last_name=student_mark.enrollment.name)
    submission = find_submission(gradebook, assignment.name, student_mark.enrollment.work)
    scores = [mark.so_far, None, None]
    if mark.so_far is not None and mark.status != Status.LATENESS_UNKNOWN:
        raw = float(mark.so_far)
        scores = [raw, mark.penalty, round(max(raw - mark.penalty, 0.0), 4)]
    return [
        *(assignment.name, assignment.duedate, submission and submission.timestamp),
        *(mark.student, student.last_name, student.first_name, student.email),
        *(*scores, assignment.max_score, mark.status, " ".join(mark.notes), _comments(mark)),
    ]


def _comments(mark: Mark) -> str:
    said = mark.comments.items()
    return "\n".join(f"{cell.removeprefix(TEST_PREFIX)}: {comment}" for cell, comment in said)


def write_marks_table(path: Path, lab: Lab, marks: Sequence[Mark]) -> None:
    names = [cell.removeprefix(TEST_PREFIX) for cell in lab.max_scores]
    totals = ["points_so_far", "late", "late_penalty", "total", "max_total", "note", "comments"]
    rows: list[list[object]] = [["student_id", "name", "status", *names, *totals]]
    for mark in marks:
        known = mark.so_far is not None and mark.status != Status.LATENESS_UNKNOWN
        rows.append([mark.student, mark.name, mark.status, *map(mark.scores.get, lab.max_scores)])
        rows[-1] += [mark.so_far, "late" if mark.late else "", mark.penalty if known else None]
        rows[-1] += [mark.total, lab.max_total, " ".join(mark.notes), _comments(mark)]
    write_csv(path, rows, _FOR_EXCEL)


def write_term_table(
    path: Path, roster: Roster, labs: Sequence[Lab], by_lab: Mapping[str, Sequence[StudentMark]]
) -> int:
    """One row for each student. Returns how many there are."""
    students: dict[tuple[str, str], dict[str, Mark]] = {}
    for lab in labs:
        for each in by_lab[lab.id]:  # Moodle may give one number to two groups, so the name too
            students.setdefault((each.enrollment.student, each.enrollment.name), {})[lab.id] = (
                each.mark
            )
    titles = [title for lab in labs for title in (lab.id, f"{lab.id}_status")]
    header = ["student_id", "name", "login", "id_number", "email", *titles, "total", "max_total"]
    rows: list[Sequence[object]] = [header]
    for (student, name), found in sorted(students.items()):
        ids = roster.people[student].ids if student in roster.people else {}
        marks = [found.get(lab.id) for lab in labs]
        cells = [cell for m in marks for cell in ((m.total, m.status) if m else (None, None))]
        who = [student, name, *map(ids.get, (LOGIN, ID_NUMBER, EMAIL))]
        rows.append([*who, *cells, *term_total(labs, marks)])
    write_csv(path, rows, _FOR_EXCEL)
    return len(students)


def term_total(labs: Sequence[Lab], marks: Sequence[Mark | None]) -> list[float | None]:
    """A student's total and the most possible, or blanks while any mark is not final.

    A missing lab adds 0, and an excused one is not counted.
    """
    total, possible = 0.0, 0.0
    for lab, mark in zip(labs, marks, strict=True):
        if not mark or mark.status not in (Status.GRADED, Status.NOT_SUBMITTED, Status.EXCUSED):
            return [None, None]
        if mark.status != Status.EXCUSED:
            total, possible = total + (mark.total or 0.0), possible + lab.max_total
    return [round(total, 4), possible]
