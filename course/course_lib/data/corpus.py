"""A user's texts as tokens, read piece by piece so that a large file needs little memory."""

import re
import sys
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from tiktoken_ext.openai_public import ENDOFTEXT
from torch import Tensor
from tqdm import tqdm

from course_lib.data.bpe import gpt2_tokenizer
from course_lib.data.characters import CharTokenizer, Tokenizer
from course_lib.data.downloads import tiny_shakespeare
from course_lib.data.python_docs import python_docs_text
from course_lib.errors import CourseError
from course_lib.printing import printable

BUILT_IN = "python-docs"
DOWNLOADED = "tiny"
PIECE_CHARACTERS = 50_000
# A run may write inside the folder that it reads, and must find the same text when it resumes.
RUN_FILES = ("run.json", "telemetry.json", "checkpoint_*.pt", "run.png", "comparison.png")
# No GPT-2 token runs from a visible character on into white space, so a cut there changes none.
_UP_TO_LAST_WORD_END = re.compile(r".*\S(?=[ \n])", re.DOTALL)


class NotText(CourseError):
    """A file is not text, so it cannot be trained on."""


def load_tokens(datasets: Sequence[str], tokenizer_name: str) -> tuple[Tensor, Tokenizer]:
    """Reads the datasets, and returns their tokens and the tokenizer.

    A dataset is a file, a folder, BUILT_IN or DOWNLOADED. The tokenizer is "gpt2" or "char".
    """
    texts: list[str] = []
    characters: set[str] = set()
    with _progress("checking", total=None) as bar:
        for dataset in datasets:
            texts += _checked_texts(dataset, characters, bar)
        length = bar.n
    if tokenizer_name == "gpt2":
        tokenizer: Tokenizer = gpt2_tokenizer()
        separator = ENDOFTEXT
    else:
        separator = "\n" if len(texts) > 1 else ""
        tokenizer = CharTokenizer("".join(characters) + separator)

    code, dtype = ("H", torch.uint16) if tokenizer.vocab_size <= 2**16 else ("i", torch.int32)
    tokens = array(code)
    with _progress("tokenizing", total=length) as bar:
        for text in texts:
            if tokens:
                tokens.extend(tokenizer.encode(separator))
            for piece in _pieces(text):
                tokens.extend(tokenizer.encode(piece))
                bar.update(len(piece))
    return torch.frombuffer(tokens, dtype=dtype), tokenizer


def _checked_texts(dataset: str, characters: set[str], bar: tqdm) -> list[str]:
    """The texts that `dataset` stands for. Their characters are added to `characters`."""
    if dataset in (BUILT_IN, DOWNLOADED) or not Path(dataset).is_dir():
        characters |= _characters_of(dataset, bar)
        return [dataset]
    texts, left_out = [], []
    for path in _files_in(Path(dataset)):
        try:
            characters |= _characters_of(path, bar)
            texts.append(path)
        except NotText as error:
            left_out.append(printable(str(error)))
    if left_out:
        heading = f"Left out {len(left_out)} of the files in {dataset}:"
        more = ["and others."] if len(left_out) > 5 else []
        bar.write("\n  ".join([heading, *left_out[:5], *more]), file=sys.stderr)
    if not texts:
        raise CourseError(f"The folder {dataset} holds no UTF-8 text.")
    return texts


def _files_in(folder: Path) -> list[str]:
    """At any depth, in an order that is the same on every system. Hidden ones are passed over."""
    files = []
    for path in sorted(folder.rglob("*"), key=lambda path: path.parts):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden and not any(map(path.match, RUN_FILES)):
            files.append(str(path))
    return files


def _characters_of(text: str, bar: tqdm) -> set[str]:
    characters: set[str] = set()
    for piece in _pieces(text):
        if "\0" in piece:
            raise NotText(f"{text} has NUL bytes, so it is not plain text. Save it as UTF-8.")
        characters.update(piece)
        bar.update(len(piece))
    if not "".join(characters).strip():
        raise NotText(f"{text} is empty.")
    return characters


def _pieces(text: str) -> Iterator[str]:
    if text == BUILT_IN:
        yield python_docs_text()
        return
    path = tiny_shakespeare() if text == DOWNLOADED else Path(text)
    if not path.is_file():
        raise CourseError(f"There is no file or folder {path}.")
    rest = ""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while fresh := file.read(PIECE_CHARACTERS):
                piece = rest + fresh
                words = _UP_TO_LAST_WORD_END.match(piece)
                cut = words.end() if words else len(piece)
                yield piece[:cut]
                rest = piece[cut:]
    except UnicodeDecodeError as error:
        raise NotText(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    yield rest


def _progress(task: str, total: int | None) -> tqdm:
    """A bar that appears after a second. A log file gets a new one only every ten seconds."""
    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(
        desc=task, total=total, unit=" characters", unit_scale=True, delay=1, mininterval=interval
    )
