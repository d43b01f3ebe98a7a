"""One lab's marks in nbgrader's gradebook, each tied to what it was given for.

Nothing here commits, so marks and their graded version are saved together or not at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from nbgrader.api import Comment, Grade, SubmittedAssignment, new_uuid

from course_lib.errors import CourseError
from grader.bridge.gradebook import find_submission, lock_for_writing
from grader.store.attempts import Attempts
from grader.store.graded_version import Answer, EarlierMark, GradedVersion, points_for

MAX_KEPT_CHARACTERS = 10_000  # of an answer, to show beside the mark that it once had


class AnswerChanged(CourseError):
    """A mark was offered for an answer that no longer counts."""


@dataclass(frozen=True)
class CellMark:
    score: float | None  # with extra credit; None while it waits for a marker
    max_score: float
    automatic: float | None
    typed: float | None  # by a person, without extra credit
    changed_by_marker: bool
    comment: str  # a person's
    answer: str  # the digest of what the mark is for
    earlier: EarlierMark | None  # while it waits: the mark that the answer had before it changed


@dataclass(frozen=True)
class MarkChange:
    cell: str
    before: float | None
    after: float | None
    typed: float | None = None  # a person's mark, which stays, and is now below the tests'


class Ledger:
    def __init__(self, attempts: Attempts) -> None:
        self.attempts, self.gradebook, self.lab = attempts, attempts.gradebook, attempts.lab
        notebook = self.gradebook.find_notebook(self.lab, self.lab)
        self.max_scores = {cell.name: cell.max_score for cell in notebook.grade_cells}
        self._grade_ids = {cell.id: cell.name for cell in notebook.grade_cells}
        # An exercise has its mark on the cell test_NAME, and its comment on the cell NAME.
        self._comment_ids = {
            cell.id: cell.name if cell.name in self.max_scores else f"test_{cell.name}"
            for cell in notebook.solution_cells
        }

    def graded_version(self, submission: SubmittedAssignment) -> GradedVersion | None:
        history = self.attempts[submission.student_id]
        # nbgrader can remove a submission, and knows nothing of its record.
        return history.graded_version if history.submission == submission.id else None

    def cells(
        self, submission: SubmittedAssignment, graded_version: GradedVersion
    ) -> dict[str, CellMark]:
        marks = {}
        for cell, (grade, comment) in self._rows(submission).items():
            earlier = _last_scored(graded_version, cell)
            given = grade.auto_score if grade.manual_score is None else grade.manual_score
            undecided = given is None or (earlier is not None and grade.needs_manual_grade)
            waits = grade.manual_score is None and undecided and self.max_scores[cell] > 0
            score = None if waits else (given or 0.0) + (grade.extra_credit or 0.0)
            marks[cell] = CellMark(
                score,
                self.max_scores[cell],
                grade.auto_score,
                grade.manual_score,
                changed_by_marker=grade.auto_score is not None
                and score not in (None, grade.auto_score),
                comment=comment.manual_comment or "",
                answer=graded_version.answers[cell].digest
                if cell in graded_version.answers
                else "",
                earlier=earlier if waits else None,
            )
        return marks

    def give_mark(
        self, student: str, cell: str, answer: str, score: float | None, comment: str | None = None
    ) -> None:
        """Enters a person's mark.

        A score of None clears it, and a comment of None leaves the old one.
        """
        lock_for_writing(self.gradebook)
        submission = find_submission(self.gradebook, self.lab, student)
        graded_version = self.graded_version(submission) if submission else None
        if (
            not graded_version
            or cell not in graded_version.answers
            or graded_version.answers[cell].digest != answer
        ):
            raise AnswerChanged(f"{student}'s answer to {cell} has changed since it was marked.")
        if score is not None and not 0 <= score <= self.max_scores[cell]:
            raise CourseError(f"{cell} takes 0 to {self.max_scores[cell]:g} points, not {score:g}.")
        grade, remark = self._rows(submission)[cell]
        grade.manual_score = score
        if score is not None or grade.auto_score is None:
            grade.needs_manual_grade = score is None
        if comment is not None:
            remark.manual_comment = comment or None

    def moves(self, submission: SubmittedAssignment, new: GradedVersion) -> list[MarkChange]:
        """The marks that would change although the attempt has not."""
        old = self.graded_version(submission)
        if not old or old.attempt != new.attempt:
            return []
        moves = []
        for cell, (grade, _) in self._rows(submission).items():
            before, after = grade.auto_score, self._points(cell, new.answers[cell])
            moved = before is not None and before != after and grade.manual_score is None
            if moved or (cell not in old.answers and self.max_scores[cell]):
                moves.append(MarkChange(cell, before, after))
            elif (typed := grade.manual_score) is not None and max(typed, before or 0) < (
                after or 0
            ):
                moves.append(MarkChange(cell, before, after, typed))
        return moves

    def record(self, submission: SubmittedAssignment, new: GradedVersion, blank: set[str]) -> None:
        """Enters the automatic marks. What a person entered stays with the answer it was for."""
        lock_for_writing(self.gradebook)
        old = self.graded_version(submission)
        answers = {
            cell: replace(answer, text=answer.text[:MAX_KEPT_CHARACTERS])
            for cell, answer in new.answers.items()
        }
        new = replace(new, answers=answers, earlier=list(old.earlier) if old else [])
        for cell, (grade, comment) in self._rows(submission).items():
            grade.auto_score = self._points(cell, answers[cell])
            if old and cell in old.answers:
                self._follow_the_answer(_entered(cell, grade, comment, old), grade, comment, new)
            earlier = _last_scored(new, cell)
            in_doubt = earlier and earlier.score != grade.auto_score and grade.needs_manual_grade
            waits = grade.manual_score is None and (grade.auto_score is None or bool(in_doubt))
            grade.needs_manual_grade = waits
            comment.auto_comment = "No response." if cell in blank else None
            if earlier and waits:
                comment.auto_comment = _reminder(earlier)
        history = self.attempts[submission.student_id]
        history.graded_version, history.submission, history.failure = new, submission.id, ""
        self.note_scores(submission.student_id, new)

    def note_scores(self, student: str, graded_attempt: GradedVersion) -> None:
        """Keeps what the tests gave an attempt, so that the student's attempts can be compared."""
        attempt = self.attempts[student].attempts[graded_attempt.attempt - 1]
        attempt.tests = graded_attempt.tests
        attempt.answers = {cell: replace(a, text="") for cell, a in graded_attempt.answers.items()}
        self.attempts.save(student)

    def rescale(self, submission: SubmittedAssignment, graded_version: GradedVersion) -> None:
        """An automatic mark is a share of its cell's points, so it follows when they change."""
        for cell, (grade, _) in self._rows(submission).items():
            if cell in graded_version.answers and grade.auto_score is not None:
                grade.auto_score = self._points(cell, graded_version.answers[cell])

    def _points(self, cell: str, answer: Answer) -> float | None:
        return None if answer.share is None else points_for(answer.share, self.max_scores[cell])

    def _follow_the_answer(
        self, entered: EarlierMark, grade: Grade, comment: Comment, new: GradedVersion
    ) -> None:
        """Sets aside what was entered if its answer has gone, and brings back the new answer's."""
        if entered.holds_for(new):
            return
        if (entered.score, entered.extra_credit, entered.comment) != (None, None, None):
            new.earlier.append(entered)
        grade.manual_score = grade.extra_credit = comment.manual_comment = None
        grade.needs_manual_grade = True
        # A formgrader page that is still open on the old answer now saves to nothing.
        grade.id, comment.id = new_uuid(), new_uuid()
        for mark in reversed(new.earlier):
            fits = mark.cell == entered.cell and (mark.score or 0) <= self.max_scores[mark.cell]
            if fits and mark.holds_for(new):
                grade.manual_score, grade.extra_credit = mark.score, mark.extra_credit
                comment.manual_comment = mark.comment
                new.earlier.remove(mark)
                return

    def _rows(self, submission: SubmittedAssignment) -> Mapping[str, tuple[Grade, Comment]]:
        (notebook,) = submission.notebooks

        def by_cell(table: type[Grade] | type[Comment], names: dict[str, str]) -> dict:
            query = self.gradebook.db.query(table).populate_existing()
            rows = query.filter(table.notebook_id == notebook.id, table.cell_id.in_(names))
            return {names[row.cell_id]: row for row in rows}

        self.gradebook.db.flush()
        grades, comments = by_cell(Grade, self._grade_ids), by_cell(Comment, self._comment_ids)
        return {cell: (grades[cell], comments[cell]) for cell in self.max_scores}


def _entered(
    cell: str, grade: Grade, comment: Comment, graded_version: GradedVersion
) -> EarlierMark:
    answer = graded_version.answers[cell]
    given_for = graded_version.files, graded_version.tests, answer.digest, answer.share, answer.text
    entered = grade.manual_score, grade.extra_credit, comment.manual_comment or None
    return EarlierMark(cell, *given_for, *entered)


def _last_scored(graded_version: GradedVersion, cell: str) -> EarlierMark | None:
    scored = (m for m in reversed(graded_version.earlier) if m.cell == cell and m.score is not None)
    return next(scored, None)


def _reminder(earlier: EarlierMark) -> str:
    said = f" The comment was: {earlier.comment}" if earlier.comment else ""
    return f"This answer changed after it was given {earlier.score:g}.{said}"
