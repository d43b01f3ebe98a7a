"""Checkpoints: tensors and plain values only, so opening one runs no code."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from course_lib.data.bpe import gpt2_tokenizer
from course_lib.data.characters import CharTokenizer, Tokenizer
from course_lib.errors import CourseError
from course_lib.files import atomic_writer
from course_lib.models.moe import MoEModel
from course_lib.training.long_runs import script_checkpoints
from course_lib.training.long_runs.settings import Settings
from course_lib.versioned import Damaged, require_known_version

# Version 2 added the settings `router` and `gelu`, and 3 `renormalise`. Each has a default.
FORMAT_VERSION = 3

Checkpoint = dict[str, Any]


def write_checkpoint(path: Path, contents: Checkpoint) -> None:
    try:
        with atomic_writer(path) as file:
            torch.save({"format_version": FORMAT_VERSION, **contents}, file)
    except RuntimeError as error:  # torch trips over its own half-written file, and hides why
        raise error.__context__ or error from None


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise CourseError(f"There is no checkpoint at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load ignores the checksums
                raise zipfile.BadZipFile
        with torch.serialization.safe_globals(script_checkpoints.INERT_CLASSES):
            contents = torch.load(path, map_location="cpu", weights_only=True)
        if "format_version" not in contents:
            return script_checkpoints.convert(contents)
    except Exception as error:  # a damaged archive fails in too many ways to list
        raise Damaged(
            f"{path} is damaged, is not a checkpoint of this model, or holds pickled code, "
            f"which is never run ({type(error).__name__})."
        ) from error
    require_known_version(contents["format_version"], FORMAT_VERSION, path)
    return contents


@dataclass(frozen=True)
class TrainedModel:
    model: MoEModel
    tokenizer: Tokenizer
    opening: str  # how the training text begins


def trained_model(contents: Checkpoint) -> TrainedModel:
    model = MoEModel(Settings.from_values(contents["settings"]).model)
    model.load_state_dict(contents["model_state_dict"])
    characters = contents["characters"]
    tokenizer = CharTokenizer(characters) if characters else gpt2_tokenizer()
    return TrainedModel(model, tokenizer, contents["opening"])
