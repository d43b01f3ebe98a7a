"""A page's pictures: each held once, and small enough that a class's fit in one file."""

import base64
import io
import re

from PIL import Image

from grader.grading.showing.viewer import DATA_URI

MAX_WIDTH = 1100
SMALL_ENOUGH = 20_000  # characters
MAX_PIXELS = 40_000_000
_SOURCE = re.compile(f'src="({DATA_URI.pattern})"')


class Pictures:
    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}  # by hash, since the originals would fill the memory
        self.uris: list[str] = []

    def clear(self) -> None:
        self.numbers, self.uris = {}, []

    def taken_from(self, html: str) -> str:
        """Moves the pictures out of some HTML.

        The page's script puts each back when it is shown.
        """

        def numbered(found: re.Match[str]) -> str:
            number = self.numbers.setdefault(hash(found[1]), len(self.uris))
            if number == len(self.uris):
                self.uris.append(_shrunk(found[1]))
            return f'data-picture="{number}"'

        return _SOURCE.sub(numbered, html)


def _shrunk(uri: str) -> str:
    if len(uri) <= SMALL_ENOUGH:
        return uri
    smaller = io.BytesIO()
    try:
        content = io.BytesIO(base64.b64decode(uri.partition(",")[2]))
        with Image.open(content, formats=["PNG"]) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                return uri
            picture.thumbnail((MAX_WIDTH, 4 * MAX_WIDTH), Image.Resampling.HAMMING)
            picture.save(smaller, "WEBP", quality=70, method=1)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return uri  # the browser may still make something of it
    webp = f"data:image/webp;base64,{base64.b64encode(smaller.getvalue()).decode()}"
    return min(uri, webp, key=len)
