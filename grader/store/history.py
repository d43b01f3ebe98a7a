"""The record of all that was handed in under one id for one lab, and which attempt counts."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from math import inf

from grader.store.graded_version import Answer, GradedVersion

CANVAS, MOODLE, FOLDER, ONE_FILE, SYNTHETIC = "Canvas", "Moodle", "folder", "file", "synthetic"
ANONYMOUS = "anon_"  # starts the id that Canvas makes up for one anonymously graded assignment
AfterDue = float | str  # seconds after the due date, or a time in UTC, in ISO form


@dataclass(frozen=True)
class Origin:
    """What a download's file names say about an attempt."""

    source: str = FOLDER
    late: bool = False  # Canvas says whether, but not by how much
    upload: int = 0  # Canvas numbers its uploads in order
    number: str = ""  # Canvas's user or anonymous id; Moodle's participant or group number
    name: str = ""  # of the student or group, as the download spells it
    file: str = ""  # the name of that upload in Canvas


@dataclass
class Attempt:
    number: int = 0  # its id: 1 for the first to arrive
    files: str = ""  # their digest, under which they are kept
    origin: Origin = field(default_factory=Origin)
    edited: bool = False  # someone changed the files in submitted/
    time: datetime | None = None  # in UTC, from its timestamp.txt
    modified: datetime | None = None  # from Moodle's worksheet, in a zone that it does not name
    downloaded: float = 0.0  # its files' date in the newest download that had it
    arrived: float = 0.0  # here
    late_in_worksheet: dict[str, float] = field(default_factory=dict)  # a row's words -> seconds
    late_as_set: AfterDue | None = None  # by the instructor, whose word is final
    tests: str = ""  # the version that gave these answers their shares
    answers: dict[str, Answer] = field(default_factory=dict)

    def is_before(self, other: "Attempt", clocks: tuple[str, ...] = ("time", "modified")) -> bool:
        """Whether this attempt came first, by the first evidence that tells the two apart."""
        pairs = [(self.origin.upload, other.origin.upload)]
        pairs += [(getattr(self, clock), getattr(other, clock)) for clock in clocks]
        return next((a < b for a, b in pairs if a and b and a != b), False)

    def is_later_upload_of(self, same_files: "Attempt") -> bool:
        """Whether the same files were handed in again later, by the LMS's own account."""
        if self.origin.upload:
            return same_files.is_before(self) and self.origin.late != same_files.origin.late
        seconds, so_far = (each.late_in_worksheet.values() for each in (self, same_files))
        same_moment = self.modified and self.modified == same_files.modified
        is_migrated = "" in same_files.late_in_worksheet  # release 0.2.0 kept only the least
        return not (same_moment or is_migrated) and max(seconds, default=0) > max(
            so_far, default=inf
        )

    def learn_from(self, again: "Attempt") -> None:
        """Takes in what a new download says.

        That can make the attempt less late, but never more.
        """
        if again.origin.source == CANVAS and again.origin.upload >= self.origin.upload:
            was_punctual = self.origin.source == CANVAS and not self.origin.late
            self.origin = replace(again.origin, late=again.origin.late and not was_punctual)
        elif again.origin.source == MOODLE and self.origin.source != MOODLE:
            self.origin = again.origin
        self.late_in_worksheet = self.late_in_worksheet | again.late_in_worksheet
        self.modified = self.modified or again.modified
        self.downloaded = max(self.downloaded, again.downloaded)


class Arrival(Enum):
    NEW = auto()
    REPLACED = auto()
    UNCHANGED = auto()  # it was there already
    OLDER = auto()  # than the one that counts
    HELD = auto()  # newer, but another is to go on counting


@dataclass
class History:
    attempts: list[Attempt] = field(default_factory=list)
    counts: int = 0
    chosen_among: int = 0  # how many attempts there were when the instructor chose; else 0
    shown: int = 0  # the attempt whose files were last put into submitted/
    graded_version: GradedVersion | None = None  # of the marks in the gradebook
    submission: str = ""  # the id of their row there
    failure: str = ""  # of the machine, when it last tried to grade this

    @property
    def counting(self) -> Attempt:
        """The attempt that counts, or a blank one if nothing was handed in."""
        return self.attempts[self.counts - 1] if self.counts else Attempt()

    @property
    def origins(self) -> list[Origin]:
        """The origins that best say whose work this is, newest first. An LMS's are preferred."""
        origins = [attempt.origin for attempt in reversed(self.attempts)]
        return [o for o in origins if o.source in (CANVAS, MOODLE)] or origins or [Origin()]

    def add(self, new: Attempt, may_count: bool = True) -> tuple[Arrival, Attempt]:
        """Adds an attempt, unless it is known.

        The newest counts, until the instructor chooses one.
        """
        if known := self._seen_as(new):
            known.learn_from(new)
            return Arrival.UNCHANGED, known
        if not self.attempts:
            arrival = Arrival.NEW
        elif new.is_before(self.counting):
            arrival = Arrival.OLDER
        else:
            arrival = Arrival.REPLACED if may_count and not self.chosen_among else Arrival.HELD
        self.append(new, counts=arrival in (Arrival.NEW, Arrival.REPLACED))
        return arrival, new

    def append(self, new: Attempt, counts: bool) -> None:
        self.attempts.append(new)
        new.number = len(self.attempts)
        if counts:
            self.counts = new.number

    def _seen_as(self, new: Attempt) -> Attempt | None:
        """The attempt that `new` is, if this is only a download that has been seen before."""
        if new.origin.source == ONE_FILE:  # the instructor named it, so it is meant to count
            return next((last for last in self.attempts[-1:] if last.files == new.files), None)
        # A download is held against its own kind: it knows nothing of a file that came by mail.
        alike = [a for a in self.attempts if a.origin.source == new.origin.source and not a.edited]
        twins = [each for each in alike or self.attempts if each.files == new.files]
        if not twins:
            return None
        newest = next(a for a in reversed(alike or twins) if not any(map(a.is_before, alike)))
        twin = next((each for each in reversed(twins) if not new.is_before(each)), twins[0])
        if twin is newest:
            return None if new.is_later_upload_of(twin) else twin
        return None if newest.is_before(new, ("time", "modified", "downloaded")) else twin
