"""What a submission's marks were given for: one attempt, its answers, one version of the tests."""

import hashlib
import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Answer:
    digest: str
    share: float | None  # of the points, as the tests give it; None if a person must say
    text: str = ""


@dataclass(frozen=True)
class EarlierMark:
    """What a person entered for an answer. It is set aside while another answer counts."""

    cell: str
    files: str  # their digest
    tests: str
    answer: str  # its digest
    share: float | None
    text: str
    score: float | None
    extra_credit: float | None
    comment: str | None

    def holds_for(self, graded_version: "GradedVersion") -> bool:
        """Whether this mark is for the answer in that version.

        The same files are the same answer.
        """
        if self.files == graded_version.files:
            return True
        answer = graded_version.answers[self.cell]
        # Under the same tests, another share shows that a helper in another cell has changed.
        behaves_alike = self.share == answer.share or self.tests != graded_version.tests
        return self.answer == answer.digest and behaves_alike


@dataclass
class GradedVersion:
    attempt: int
    files: str  # their digest
    tests: str
    answers: dict[str, Answer]  # by grade id
    earlier: list[EarlierMark] = field(default_factory=list)  # oldest first


def points_for(share: float, max_points: float) -> float:
    return max_points if share == 1 else round(share * max_points, 2)


def code_answer(code: str, share: float) -> Answer:
    lines = [line.rstrip() for line in code.splitlines() if line.strip()]
    return Answer(short_digest(lines), share, code)


def short_digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
