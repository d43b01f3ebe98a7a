"""Showing text from elsewhere: in a terminal, or under a notebook's cell."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

MAX_LINES, MAX_CHARACTERS = 20, 4000


def printable(text: str) -> str:
    """The text without control characters, which a terminal would obey instead of showing."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


class _FirstCharacters(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(MAX_CHARACTERS - self.tell(), 0)])
        return len(text)


@contextmanager
def first_prints_only() -> Iterator[None]:
    """Hold back what a block prints, and show its first lines when it ends, however it ends.

    A student's function may be called thousands of times, with a `print` left in it.
    """
    printed = _FirstCharacters()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            yield
    finally:
        if lines := printed.getvalue().splitlines():
            print("What your code printed first:", *lines[:MAX_LINES], sep="\n")
