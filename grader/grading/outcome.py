"""What grading did for one student, in the words that the instructor reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from course_lib.errors import CourseError
from course_lib.printing import printable
from grader.authoring.labs import TEST_PREFIX
from grader.store.ledger import MarkChange
from grader.store.verdict import Verdict


@dataclass(frozen=True)
class GradingOutcome:
    student: str
    verdict: Verdict | None = None  # None unless it was entered
    moves: list[MarkChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # reasons for a person to look
    failure: str = ""  # of the machine

    @property
    def needs_attention(self) -> bool:
        unreadable = self.verdict and self.verdict.status != "graded"
        return bool(unreadable or self.failure or self.moves or self.notes)

    def __str__(self) -> str:
        said = []
        if self.failure:
            said.append(f"not graded, through no fault of the work: {self.failure}")
        elif self.verdict and self.verdict.status != "graded":
            said.append(f"could not be graded. {self.verdict.cause}")
        elif self.verdict:
            points = sum(exercise.points for exercise in self.verdict.exercises.values())
            said.append(f"{points:g} automatic points from {self.verdict.file}.")
        if moves := [move for move in self.moves if move.typed is None]:
            said.append(f"{'Moved' if self.verdict else 'would move'}: {_listed(moves)}.")
        said += [
            f"The {move.typed:g} that a person gave {move.cell.removeprefix(TEST_PREFIX)} stays, "
            f"though the tests now give {move.after:g}. To take theirs, clear it in formgrader."
            for move in self.moves
            if move.typed is not None
        ]
        return printable(" ".join([f"{self.student}:", *said, *self.notes]))


def raise_failures(lab: str, outcomes: Sequence[GradingOutcome]) -> None:
    if failed := [outcome for outcome in outcomes if outcome.failure]:
        raise CourseError(
            f"{len(failed)} of {lab}'s submissions were not graded, and no mark was given for "
            f"that. {failed[0].failure} Put that right, and grade again."
        )


def _listed(moves: list[MarkChange]) -> str:
    def shown(score: float | None) -> str:
        return "no mark" if score is None else f"{score:g}"

    def told(move: MarkChange) -> str:
        name = move.cell.removeprefix(TEST_PREFIX)
        if move.before is None and move.after is None:
            return f"{name}, which has no mark"
        return f"{name} from {shown(move.before)} to {shown(move.after)}"

    return ", ".join(map(told, moves))
