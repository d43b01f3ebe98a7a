"""The matches as the report shows them: by who is involved, with the texts side by side."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

from grader.results.copies.flags import Match

MAX_CASES = 200  # that are shown with their texts
MAX_COLUMNS = 4
MAX_WORDS = 1000  # of a text that are highlighted
MIN_HIGHLIGHTED = 3  # words in a row


@dataclass(frozen=True)
class ShownText:
    title: str
    pieces: list[tuple[str, bool]]  # text, and whether the column beside it has it too


@dataclass(frozen=True)
class CopyCase:
    students: tuple[str, ...]
    matches: list[tuple[Match, list[ShownText]]]


def cases_of(matches: Iterable[Match]) -> list[CopyCase]:
    """Groups the matches by the students involved. Groups with the most matches come first."""
    by_students = defaultdict(list)
    for match in matches:
        by_students[match.students].append(match)
    ranked = sorted(by_students.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    return [
        CopyCase(
            students, [(match, _columns(match) if rank < MAX_CASES else []) for match in found]
        )
        for rank, (students, found) in enumerate(ranked)
    ]


def _columns(match: Match) -> list[ShownText]:
    texts = list(match.texts.items())[:MAX_COLUMNS]
    others = [text for _, text in [*texts[1:2], *texts[:1] * (len(texts) - 1)]] or [""]
    return [
        ShownText(title, _highlighted(text, other))
        for (title, text), other in zip(texts, others, strict=False)
    ]


def _highlighted(text: str, other: str) -> list[tuple[str, bool]]:
    words, theirs = (re.findall(r"\s*(?:\w+|\S)", each) for each in (text, other))
    one, two = ([word.strip().lower() for word in each[:MAX_WORDS]] for each in (words, theirs))
    blocks = SequenceMatcher(None, one, two, autojunk=False).get_matching_blocks()
    shared = {b.a + n for b in blocks if b.size >= MIN_HIGHLIGHTED for n in range(b.size)}
    runs = groupby(enumerate(words), lambda entry: entry[0] in shared)
    return [("".join(word for _, word in run), is_shared) for is_shared, run in runs]
