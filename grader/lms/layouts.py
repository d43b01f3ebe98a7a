"""Whose file is this? Each system's names give the answer."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from course_lib.errors import CourseError
from grader.lms import canvas_names
from grader.lms.archive import MAX_BYTES, Entry, entries_inside, shortened
from grader.store.history import FOLDER, MOODLE, Origin
from grader.store.roster import Roster, as_id

# Name_number_assignsubmission_kind, as a folder or as the start of a file's name.
_MOODLE = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)")
_COPY_NUMBER = re.compile(r" ?\(\d+\)$")
_MAX_ID_BYTES = 100


@dataclass(frozen=True)
class OwnedFile:
    file: Entry  # with its path inside the submission
    origin: Origin  # its number is the owner's id in the download


def place(
    entries: list[Entry], lab: str, labs: Collection[str], roster: Roster
) -> tuple[dict[str, list[OwnedFile]], list[str]]:
    """Sorts the files by owner, and explains each one that has no certain owner."""
    entries = _without_wrapper(_unzipped_again(entries), labs)
    if any(entry.parts == ("course_lib", "__init__.py") for entry in entries):
        raise CourseError(
            "Nothing was imported: this is the hand-out's folder, and not a class's submissions. "
            "To import one student's work from it, name their notebook ID.ipynb and import that."
        )
    if any(_MOODLE.fullmatch(entry.parts[0]) for entry in entries):
        found = list(map(_from_moodle, entries))
    elif any(map(_is_from_lms, entries)):
        found = _from_canvas(entries, roster)
    else:
        found = [_from_folder(entry, lab, labs) for entry in entries]
    owners: dict[str, list[OwnedFile]] = defaultdict(list)
    unplaced = []
    for entry, placed in zip(entries, found, strict=True):
        if isinstance(placed, OwnedFile):
            owners[placed.origin.number].append(placed)
        else:
            unplaced.append(f"{entry.path}: {placed or 'its name does not say whose it is'}")
    for owner, files in list(owners.items()):
        if len(names := sorted({placed.origin.name for placed in files})) > 1:
            del owners[owner]
            unplaced.append(f"the files of {' and '.join(names)}: all would get the id {owner}")
    return owners, unplaced


def _is_from_lms(entry: Entry) -> bool:
    first, *rest = entry.parts
    return bool(_MOODLE.fullmatch(first) or (not rest and canvas_names.parses(first)))


def _unzipped_again(entries: list[Entry], depth: int = 3) -> list[Entry]:
    """Opens a download that was zipped once more, perhaps together with its sheet."""
    others = [entry for entry in entries if not entry.path.lower().endswith((".csv", ".xlsx"))]
    if len(others) != 1 or not depth or others[0].is_link:
        return entries
    (only,) = others
    is_upload = any(_MOODLE.fullmatch(part) or canvas_names.parses(part) for part in only.parts)
    if is_upload or not only.path.lower().endswith(".zip"):
        return entries
    return _unzipped_again(entries_inside(only, MAX_BYTES), depth - 1)


def _without_wrapper(entries: list[Entry], labs: Collection[str]) -> list[Entry]:
    """Removes the outer folder that zipping adds, unless that folder is one student's work."""
    while len({e.parts[0] for e in entries}) == 1 and all(len(e.parts) > 1 for e in entries):
        inner = [replace(entry, parts=entry.parts[1:]) for entry in entries]
        stems = {_COPY_NUMBER.sub("", entry.parts[0].split(".")[0]) for entry in inner}
        mostly_labs = not stems.isdisjoint(labs) and len(stems.difference(labs)) <= 1
        one_file = len(inner) == 1 and len(inner[0].parts) == 1
        one_student = mostly_labs or one_file
        if _is_from_lms(entries[0]) or (one_student and not any(map(_is_from_lms, inner))):
            break
        entries = inner
    return entries


def _from_moodle(entry: Entry) -> OwnedFile | str:
    first, *rest = entry.parts
    if not (match := _MOODLE.fullmatch(first)):
        return ""
    if not match["id"]:
        return "Moodle's default group is everyone who is in no group"
    parts = tuple(filter(None, [match["file"], *rest])) or (first,)
    origin = Origin(MOODLE, number=match["id"], name=match["name"])
    return OwnedFile(replace(entry, parts=parts), origin)


def _from_canvas(entries: list[Entry], roster: Roster) -> list[OwnedFile | str]:
    origins = canvas_names.settle([e.path if len(e.parts) == 1 else "" for e in entries], roster)
    return [
        OwnedFile(replace(entry, parts=(origin.file,)), origin)
        if isinstance(origin, Origin)
        else origin
        for entry, origin in zip(entries, origins, strict=True)
    ]


def _from_folder(entry: Entry, lab: str, labs: Collection[str]) -> OwnedFile | str:
    """Finds the owner in STUDENT/files, STUDENT/LAB/files, STUDENT.ipynb or STUDENT_LAB.ipynb."""
    name, *rest = entry.parts
    if not rest:
        stem, _, kind = name.rpartition(".")
        if kind.lower() not in ("ipynb", "zip"):
            return "it is not a notebook, and is in no student's folder"
        lab_in_name = rf"(?i)[ _-]*{re.escape(lab)}(?!\d)[ _-]*"
        name, rest = re.sub(lab_in_name, " ", _COPY_NUMBER.sub("", stem)).strip(), [name]
    elif len(rest) > 1 and rest[0] in labs:
        if rest[0] != lab:
            return f"it belongs to {rest[0]}"
        rest = rest[1:]
    if not (student := shortened(as_id(name), _MAX_ID_BYTES)):
        return ""
    return OwnedFile(replace(entry, parts=tuple(rest)), Origin(FOLDER, number=student, name=name))
