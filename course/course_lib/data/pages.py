"""Pages of small image patches, most of them blank. They are drawn on the spot."""

import string
import textwrap
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.ft2font import FT2Font
from torch import Tensor

from course_lib.errors import CourseError

SYMBOLS = " " + string.ascii_letters + string.digits  # a patch's label is its index here
BLANK = 0
SIDE = 8  # patches along each side of a page
PATCH = 12  # pixels along each side of a patch
FONTS = (  # they come with matplotlib
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono"),
    *("DejaVuSerif", "DejaVuSerif-Bold", "DejaVuSerif-Italic"),
    *("STIXGeneral", "STIXGeneralBol", "STIXGeneralItalic"),
)
# The most by which a character is turned (radians), scaled, and shifted (a share of the patch).
TURN, SCALE, SHIFT = 0.4, 0.15, 0.1
NOISE = 0.05
OVERSAMPLING = 2  # the upright characters are kept at a finer grain than a patch has


@cache
def glyphs() -> Tensor:
    """(fonts, symbols, size, size): each symbol upright and centred, from 0 (paper) to 1 (ink)."""
    size = OVERSAMPLING * PATCH
    images = torch.zeros(len(FONTS), len(SYMBOLS), size, size)
    for name, font_images in zip(FONTS, images, strict=True):
        font = FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")))
        font.set_size(0.8 * size, 72)  # at 72 dots an inch, a point is a pixel
        for symbol, image in zip(SYMBOLS[1:], font_images[1:], strict=True):
            font.set_text(symbol)
            font.draw_glyphs_to_bitmap()
            ink = torch.tensor(np.array(font.get_image()))[:size, :size] / 255
            top, left = ((size - extent) // 2 for extent in ink.shape)
            image[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
    # Blurred to a patch's grain, so that no thin stroke falls between its pixels.
    return F.avg_pool2d(images, OVERSAMPLING, stride=1)


def draw_pages(labels: Tensor, source: torch.Generator, distortion: float = 1.0) -> Tensor:
    """(..., patches) labels -> (..., patches, pixels). No character is drawn twice alike."""
    inked = labels != BLANK
    pages = NOISE * torch.randn(*labels.shape, PATCH * PATCH, generator=source)
    if inked.any():
        pages[inked] += _draw_characters(labels[inked], source, distortion)
    return pages


def _draw_characters(labels: Tensor, source: torch.Generator, distortion: float) -> Tensor:
    upright = glyphs()[torch.randint(len(FONTS), labels.shape, generator=source), labels, None]
    turn, scale, right, down = distortion * (2 * torch.rand(4, len(labels), generator=source) - 1)
    cos, sin = (wave(TURN * turn) / (1 + SCALE * scale) for wave in (torch.cos, torch.sin))
    # The grid runs from -1 to 1, so the patch is 2 wide.
    maps = torch.stack([cos, -sin, 2 * SHIFT * right, sin, cos, 2 * SHIFT * down], dim=1)
    grid = F.affine_grid(maps.view(-1, 2, 3), [len(labels), 1, PATCH, PATCH], align_corners=False)
    return F.grid_sample(upright, grid, align_corners=False).flatten(1)


def random_pages(count: int, blank_share: float, source: torch.Generator) -> tuple[Tensor, Tensor]:
    """Pixels and labels. Each patch is blank by that chance, or else holds any one character."""
    if not 0 <= blank_share < 1:
        raise CourseError(f"blank_share must be at least 0 and below 1, not {blank_share}.")
    labels = torch.randint(1, len(SYMBOLS), (count, SIDE * SIDE), generator=source)
    labels[torch.rand(labels.shape, generator=source) < blank_share] = BLANK
    return draw_pages(labels, source), labels


def typed_page(text: str) -> tuple[Tensor, Tensor, list[str]]:
    """One page's pixels and labels, wrapped at words, and notes on what had to be left out."""
    text = " ".join(text.split())
    unknown = "".join(sorted(set(text) - set(SYMBOLS)))
    lines = textwrap.wrap("".join(c if c in SYMBOLS else " " for c in text), SIDE)
    notes = [f"there is no patch for {unknown[:12]!r}"] if unknown else []
    if len(lines) > SIDE:
        notes.append(f"only {SIDE} lines fit")
    lines = [""] * ((SIDE - len(lines)) // 2) + lines[:SIDE]
    symbols = "".join(line.center(SIDE) for line in lines).ljust(SIDE * SIDE)
    labels = torch.tensor([SYMBOLS.index(symbol) for symbol in symbols])
    return draw_pages(labels, torch.Generator().manual_seed(0), distortion=0.4), labels, notes
