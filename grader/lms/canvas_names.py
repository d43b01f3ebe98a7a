"""The names in Canvas's download: `name_[LATE_]user_upload_file`.

A name may end in digits and a file may start with them, so `team_2_123_456_lab1.ipynb` is user
123's lab1.ipynb, or user 2's 456_lab1.ipynb. Such a file is placed only on evidence.
"""

import re
from collections.abc import Callable

from grader.store.history import ANONYMOUS, CANVAS, Origin
from grader.store.roster import CANVAS_ID, Roster, words

_LATE = r"(?P<late>(?:LATE|late)_)?"
_REST = r"_(?:(?P<upload>[1-9][0-9]{0,19})_(?P<file>.+)|(?P<typed>(?:text|link)\.html))"
_AFTER_THE_NAME = re.compile(rf"{_LATE}(?P<user>[1-9][0-9]{{0,19}}){_REST}")
_WITHOUT_A_NAME = re.compile(rf"{_LATE}(?P<user>{ANONYMOUS}[A-Za-z0-9]{{5}}){_REST}")
_NUMBER_INSIDE = re.compile(r"_\d+_")  # Canvas takes these out of a name


def parses(file_name: str) -> list[Origin]:
    """Every way in which Canvas could have come to write this name."""
    found = [("", _WITHOUT_A_NAME.fullmatch(file_name))]
    for gap in re.finditer("_", file_name):
        name = file_name[: gap.start()]
        if not _NUMBER_INSIDE.search(name) and name.split("_")[-1] not in ("LATE", "late"):
            found.append((name, _AFTER_THE_NAME.fullmatch(file_name, gap.end())))
    if not any(match for _, match in found):
        found = [("", _AFTER_THE_NAME.fullmatch(file_name))]
    origins = [
        Origin(
            CANVAS, bool(m["late"]), int(m["upload"] or 0), m["user"], name, m["file"] or m["typed"]
        )
        for name, m in found
        if m
    ]
    # Canvas writes names in lower case, so a capital LATE is where the name has ended.
    return [origin for origin in origins if "LATE" not in origin.name.split("_")]


def settle(file_names: list[str], roster: Roster) -> list[Origin | str]:
    """Decides whose each file is, or gives the reason why that is uncertain."""
    options = list(map(parses, file_names))
    certain = [origins[0] for origins in options if len(origins) == 1]
    uploads = [origin.upload for origin in certain if origin.upload]
    lowest, highest = min(uploads, default=0) / 2, max(uploads, default=0) * 2
    anonymous = {origin.number.startswith(ANONYMOUS) for origin in certain}
    people = (person for person in roster.people.values() if CANVAS_ID in person.ids)
    names = {person.ids[CANVAS_ID]: "".join(words(person.name)) for person in people}
    evidence: list[Callable[[Origin], bool]] = [
        lambda origin: origin.number in names,
        lambda origin: names.get(origin.number) == "".join(words(origin.name)),
        # Uploads are numbered in order, so those of one assignment lie close together.
        lambda origin: lowest < origin.upload < highest,
        # A download is anonymous for everyone or for nobody.
        lambda origin: origin.number.startswith(ANONYMOUS) in anonymous,
    ]
    return [_choose(origins, evidence) for origins in options]


def _choose(origins: list[Origin], evidence: list[Callable[[Origin], bool]]) -> Origin | str:
    if len(origins) < 2:
        return origins[0] if origins else ""
    fitting = (list(filter(fits, origins)) for fits in evidence)
    singled_out = {found[0] for found in fitting if len(found) == 1}
    if len(singled_out) == 1:
        return singled_out.pop()
    users = " or ".join(origin.number for origin in origins)
    return (
        f"it could be user {users}. Run `lmgrader roster` and import again, "
        "or take the digits that are not Canvas's out of its name"
    )
