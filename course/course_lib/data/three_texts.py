"""Lab 8's prose, verse and code. None of them needs a download.

The verse is the opening of Shakespeare's Richard II, which is in the public domain. It is taken
from the Tiny Shakespeare file of karpathy/char-rnn.
"""

import argparse
import difflib
import inspect
import statistics
import tarfile
import zipfile
from importlib.resources import files

import torch
from torch import Tensor

from course_lib.data.characters import Tokenizer
from course_lib.data.python_docs import python_docs_text
from course_lib.errors import CourseError

TEXT_NAMES = "prose", "verse", "code"
WINDOW = 128


def three_texts() -> list[str]:
    """In the order of TEXT_NAMES."""
    prose = " ".join(python_docs_text().split())  # without its indentation, which is like code's
    verse = files("course_lib.data").joinpath("richard_ii.txt").read_text(encoding="utf-8")
    code = "".join(map(inspect.getsource, (argparse, difflib, statistics, tarfile, zipfile)))
    return [prose, verse, code]


def draw_windows(
    tokenizer: Tokenizer, n_calibration: int, n_held_out: int, seed: int
) -> tuple[Tensor, Tensor]:
    """Calibration and held-out windows, each (text, window, WINDOW). No two windows overlap."""
    generator, wanted, drawn = torch.Generator().manual_seed(seed), n_calibration + n_held_out, []
    for name, text in zip(TEXT_NAMES, three_texts(), strict=True):
        windows = torch.tensor(tokenizer.encode(text)).unfold(0, WINDOW, WINDOW)
        if wanted > len(windows):
            raise CourseError(f"The {name} has only {len(windows)} windows, and not {wanted}.")
        drawn.append(windows[torch.randperm(len(windows), generator=generator)[:wanted]])
    stacked = torch.stack(drawn)
    return stacked[:, :n_calibration], stacked[:, n_calibration:]
