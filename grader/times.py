"""Times and durations as people write them. A time that could mean two moments is refused."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser

from course_lib.errors import CourseError

EXAMPLE = '"2027-02-01 23:59 Europe/Berlin", or +01:00 or UTC for the zone'
# CST, IST and BST are left out: each is in wide use for several offsets.
_ABBREVIATIONS = {
    abbreviation: place
    for place, abbreviations in {
        "America/Los_Angeles": ("PST", "PDT"),
        "America/Denver": ("MST", "MDT"),
        "America/Chicago": ("CDT",),
        "America/New_York": ("EST", "EDT"),
        "Europe/Berlin": ("CET", "CEST"),
        "Europe/Athens": ("EET", "EEST"),
        "Asia/Tokyo": ("JST",),
        "Asia/Seoul": ("KST",),
        "Australia/Sydney": ("AEST", "AEDT"),
        "Pacific/Auckland": ("NZST", "NZDT"),
    }.items()
    for abbreviation in abbreviations
}
_CLOCK_THEN_ZONE = re.compile(
    r"(?P<local>.*?\d(?::\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m\b)?| ?[ap]m\b)) ?(?P<zone>\S*)", re.I
)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.I)
_SECONDS = {"year": 365 * 86400, "week": 604800, "day": 86400, "hour": 3600, "min": 60, "sec": 1}
_AMOUNT = re.compile(
    r"(\d{1,6}(?:\.\d+)?) ?(years?|w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:ins?|inutes?)?"
    r"|s(?:ecs?|econds?)?) ?"
)


def read_time(text: str, default_zone: str = "") -> datetime:
    """Reads a time, and returns it in UTC without a zone, as nbgrader keeps its times."""
    found = _CLOCK_THEN_ZONE.fullmatch(" ".join(text.split()))
    if not found or not (name := found["zone"] or default_zone):
        raise CourseError(f"{text!r} needs a date, a time and a zone, such as {EXAMPLE}.")
    moment = _local_time(found["local"]).replace(tzinfo=_zone(name))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise CourseError(f"The clocks change at {text!r}. Give an offset, such as +01:00.")
    if name.upper() in _ABBREVIATIONS and moment.tzname() != name.upper():
        raise CourseError(
            f"On that date {moment.tzinfo} is on {moment.tzname()}, not {name}. "
            "Give your zone's name, or an offset such as +01:00."
        )
    return moment.astimezone(UTC).replace(tzinfo=None)


def _local_time(text: str) -> datetime:
    year_first = bool(re.match(r"\d{4}", text))
    try:
        # A part that is left out, or a day that could be the month, makes the two differ.
        first = parser.parse(text, default=datetime(2000, 1, 1))
        second = parser.parse(text, default=datetime(2004, 3, 3), dayfirst=not year_first)
    except (ValueError, OverflowError):
        raise CourseError(f"{text!r} is not a date and time. Write it like {EXAMPLE}.") from None
    if first != second or first.tzinfo or not re.search(r"\b[12]\d{3}\b", text):
        raise CourseError(f"{text!r} could be more than one date. Write it like {EXAMPLE}.")
    return first


def _zone(name: str) -> tzinfo:
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    place = _ABBREVIATIONS.get(name.upper(), name)
    try:
        if "/" in place:
            return ZoneInfo(place)
    except (KeyError, ValueError, OSError):
        pass
    raise CourseError(
        f"The zone {name!r} is unknown, or means different times in different countries. "
        "Give a name such as America/Chicago, or an offset such as +01:00."
    )


def read_duration(text: str) -> float:
    """Seconds, from "36h", "1d 12h" or Moodle's "2 days 3 hours"."""
    words = " ".join(text.lower().split())
    if words != "0" and (not words or _AMOUNT.sub("", words)):
        raise CourseError(f"{text!r} is not a length of time, such as 15m, 36h or 2d.")
    seconds = {unit[0]: length for unit, length in _SECONDS.items()}
    return sum(float(amount) * seconds[unit[0]] for amount, unit in _AMOUNT.findall(words))


def duration_in_words(seconds: float) -> str:
    parts, left = [], round(seconds)
    for unit in ("day", "hour", "min", "sec"):
        count, left = divmod(left, _SECONDS[unit])
        if count:
            parts.append(f"{count} {unit}{'s' if count > 1 else ''}")
    return " ".join(parts) or "0 secs"
