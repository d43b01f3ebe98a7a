"""What the answer and the known mistakes show on the public cases, as `lmgrader build` saved it."""

import json
from dataclasses import asdict, dataclass

from course_lib.checks.probing.exercise import Facts


@dataclass(frozen=True)
class Mistake:
    id: str
    explanation: str
    facts: list[Facts]  # what the mistaken function shows, case by case


@dataclass(frozen=True)
class Recording:
    digest: str  # of the probe and the catalogue that it was made from
    expected: list[Facts]
    mistakes: list[Mistake]
    constants: list[float | str]  # that a repair may try, in no order that tells their use
    steps: list[list[int]]  # the kinds of step that each right answer takes, as in `steps_in`

    @classmethod
    def loads(cls, text: str | bytes) -> "Recording":
        saved = json.loads(text)
        return cls(**saved | {"mistakes": [Mistake(**each) for each in saved["mistakes"]]})

    def dumps(self) -> str:
        """The recording as JSON. Numbers have seven digits, on which every machine agrees."""
        exact = json.dumps(asdict(self))
        rounded = json.loads(exact, parse_float=lambda number: float(f"{float(number):.7g}"))
        return json.dumps(rounded)
