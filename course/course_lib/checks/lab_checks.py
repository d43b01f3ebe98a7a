"""A lab's self-checks, as `lmgrader build` wrote them."""

import json
from dataclasses import dataclass
from pathlib import Path

from course_lib.checks.finding.written import ReleasedText
from course_lib.checks.judging.recording import Recording
from course_lib.checks.self_check import SelfCheck

# nbgrader's exchange delivers this folder beside the notebook. A hand-out has it in RELEASED.
BESIDE = ".self-checks"
RELEASED = Path(__file__).resolve().with_name("released")
INDEX = "lab.json"
FORMAT = 2  # of the recordings. Those of another release cannot be judged by this one


@dataclass(frozen=True)
class LabChecks:
    folder: Path
    id: str
    exercises: list[str]
    wording: ReleasedText
    is_current: bool
    earlier_wordings: list[ReleasedText]  # as earlier releases had it

    @classmethod
    def load(cls, folder: Path) -> "LabChecks":
        index = json.loads((folder / INDEX).read_bytes())
        is_current, earlier = index.get("format") == FORMAT, index.get("earlier_wordings", [])
        return cls(folder, index["id"], index["exercises"], index["wording"], is_current, earlier)

    def self_check(self, name: str) -> SelfCheck:
        probe = (self.folder / f"{name}.py").read_text(encoding="utf-8")
        return SelfCheck(name, probe, Recording.loads((self.folder / f"{name}.json").read_bytes()))


def known_labs(notebook_folder: Path) -> dict[str, LabChecks]:
    """Finds each lab's self-checks: beside the notebook, in the course, or else in the library."""
    around = (notebook_folder.resolve(), *notebook_folder.resolve().parents[:2])
    indexes = [
        *notebook_folder.glob(f"{BESIDE}/{INDEX}"),
        *(index for folder in around for index in folder.glob(f"release/*/{BESIDE}/{INDEX}")),
        *sorted(RELEASED.glob(f"*/{INDEX}")),
    ]
    labs: dict[str, LabChecks] = {}
    for lab in (LabChecks.load(index.parent) for index in indexes):
        if lab.is_current:
            labs.setdefault(lab.id, lab)
    return labs
