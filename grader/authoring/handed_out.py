"""Every version of a lab that students may hold, so that its text is never taken for theirs."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from course_lib import versioned
from course_lib.checks.finding.notebook_file import read_cells
from course_lib.checks.finding.written import ReleasedText, describe
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.labs import Lab

FORMAT_VERSION = 1
FOLDER = "handed-out"
# The labs as each earlier release had them: a copy may have come with no record of its own.
EARLIER_RELEASES = Path(__file__).with_name("earlier_releases")


@dataclass
class _HandedOut:
    wording: dict[str, Any]


def remember_release(lab: Lab) -> None:
    """Adds the lab's release, as it stands, to the course's record."""
    try:
        wording = released_wording(lab)
    except (OSError, CourseError):  # never built, or damaged: no student has worked in it
        return
    content = versioned.dumps(_HandedOut(dict(wording)), FORMAT_VERSION)
    name = hashlib.sha256(content.encode()).hexdigest()[:12]
    write_atomically(lab.root / FOLDER / f"{lab.id}.{name}.json", content)


def versions_of(lab: Lab) -> list[ReleasedText]:
    """Every version of the lab that a student may hold, with today's first."""
    handed_out = sorted((lab.root / FOLDER).glob(f"{lab.id}.*.json"))
    try:
        today = released_wording(lab)
    except OSError:
        raise CourseError(f"{lab.id} has no release. Run `lmgrader build`.") from None
    return [today, *map(_load, handed_out), *earlier_wordings(lab)]


def earlier_wordings(lab: Lab) -> list[ReleasedText]:
    """The lab's text in each earlier release of the course, newest first."""
    return list(map(_load, sorted(EARLIER_RELEASES.glob(f"*/{lab.id}.json"), reverse=True)))


def released_wording(lab: Lab) -> ReleasedText:
    return describe(read_cells(lab.release / f"{lab.id}.ipynb"), lab.questions)


def _load(path: Path) -> ReleasedText:
    return cast(ReleasedText, versioned.load(path, _HandedOut, FORMAT_VERSION).wording)
