"""What each of a student's attempts scores, so that the instructor can choose among them."""

from dataclasses import dataclass

from grader.grading.deadline import Deadline, Lateness
from grader.grading.graded import Graded
from grader.store.graded_version import Answer, GradedVersion, points_for
from grader.store.history import Attempt
from grader.store.ledger import CellMark


@dataclass(frozen=True)
class AttemptScore:
    attempt: Attempt
    lateness: Lateness
    total: float | None = None  # after any penalty; None if it cannot be read, or is not scored yet
    estimated: bool = False  # some of its answers have no mark yet

    def __str__(self) -> str:
        if self.total is None:
            return "no score"
        return f"{'about ' if self.estimated else ''}{self.total:g}"


def attempt_scores(deadline: Deadline, state: Graded) -> list[AttemptScore]:
    student, cells, scores = state.submission.student_id, state.cells, []
    for attempt in state.history.attempts:
        answers = (
            state.graded_version.answers if attempt is state.history.counting else attempt.answers
        )
        known = {
            c: _known(c, answers.get(c), mark, state.graded_version) for c, mark in cells.items()
        }
        readable = any(answer.share is not None for answer in answers.values())
        if not readable and None in known.values():
            scores.append(AttemptScore(attempt, deadline.judge(student, 0, attempt)))
            continue
        points = sum(_guess(cells[c]) if score is None else score for c, score in known.items())
        lateness = deadline.judge(student, points, attempt)
        total = round(max(points - (lateness.penalty or 0.0), 0.0), 4)
        scores.append(AttemptScore(attempt, lateness, total, None in known.values()))
    return scores


def advice(deadline: Deadline, state: Graded) -> str:
    """A sentence, if the instructor may want another attempt to count."""
    student, history = state.submission.student_id, state.history
    if len(history.attempts) in (1, history.chosen_among):
        return ""
    scores = attempt_scores(deadline, state)
    counting = scores[history.counts - 1]
    best = max(scores, key=lambda score: (_rank(score), score is counting))
    if history.chosen_among:
        best = scores[-1]
        said = f"Attempt {best.attempt.number} ({best}) arrived after you chose attempt "
        said += f"{history.counts} ({counting}), which still counts."
    elif best is counting:
        return ""
    else:
        which = f"Attempt {history.counts}{', which is late,' if counting.lateness.late else ''}"
        said = f"{which} counts and scores less ({counting}) than attempt "
        said += f"{best.attempt.number} ({best})."
    lab = deadline.lab.id
    command = f"lmgrader attempts {lab} --student {student} --choose {best.attempt.number}"
    return f"{said} To take that one: `{command}`."


def _rank(score: AttemptScore) -> float:
    return -1.0 if score.total is None else score.total


def _known(
    cell: str, answer: Answer | None, counting: CellMark, graded_version: GradedVersion
) -> float | None:
    """The mark that this answer has, or would get back."""
    if answer is None:
        return None
    if answer.digest == counting.answer and counting.typed is not None:
        return counting.score
    for mark in reversed(graded_version.earlier):
        if (mark.cell, mark.answer) == (cell, answer.digest) and mark.score is not None:
            return mark.score + (mark.extra_credit or 0.0)
    return None if answer.share is None else points_for(answer.share, counting.max_score)


def _guess(counting: CellMark) -> float:
    """A guess for an unmarked answer: what the student's other answer got, or else full marks."""
    if counting.earlier and counting.earlier.score is not None:
        return counting.earlier.score
    if counting.automatic is None and counting.score is not None:
        return counting.score
    return counting.max_score
