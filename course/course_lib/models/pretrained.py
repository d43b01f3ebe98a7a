"""GPT-2's published weights, and Hugging Face's model of them, which is the labs' reference."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from course_lib.data.bpe import BytePairTokenizer, gpt2_tokenizer
from course_lib.data.downloads import cache_folder, has_sum
from course_lib.errors import CourseError

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Release:
    repository: str
    n_layers: int
    megabytes: int
    sha256: str


RELEASES = {
    "distilgpt2": Release(
        "distilbert/distilgpt2",
        n_layers=6,
        megabytes=353,
        sha256="e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
    ),
    "gpt2": Release(
        "openai-community/gpt2",
        n_layers=12,
        megabytes=548,
        sha256="248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
    ),
}


class Pretrained:
    """One released model. It is fetched when this is made, unless it is already here."""

    vocab_size, context, width, n_heads = 50257, 1024, 768, 12
    end_token = 50256

    def __init__(self, name: str) -> None:
        if name not in RELEASES:
            raise CourseError(f"There is no model {name!r}. Choose from {', '.join(RELEASES)}.")
        self.name, self.release = name, RELEASES[name]
        self.n_layers, self.path = self.release.n_layers, cache_folder() / name / WEIGHTS_FILE
        self.missing = ""
        try:
            _fetch(self.release, self.path)
            self.tokenizer: BytePairTokenizer = gpt2_tokenizer()
        except CourseError as error:
            self.missing = str(error)

    def is_here(self) -> bool:
        """Whether the weights are here. If not, it prints what is missing and how to supply it."""
        if self.missing:
            print(f"This needs {self.name}. {self.missing}")
            print("Then run the cell that calls Pretrained again. The exercises work without it.")
        return not self.missing

    def weights(self) -> dict[str, Tensor]:
        """The checkpoint's tensors, without the causal masks that the file also holds."""
        stored = load_file(self.path)
        names = (name for name in stored if not name.endswith(".attn.bias"))
        return {name.removeprefix("transformer."): stored[name] for name in names}

    @cached_property
    def reference(self) -> Any:
        """The same weights in `transformers`' GPT2LMHeadModel."""
        import transformers  # this takes seconds, so it waits until it is needed

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = transformers.GPT2Config(n_layer=self.n_layers)
        return transformers.GPT2LMHeadModel.from_pretrained(
            None, config=config, state_dict=load_file(self.path)
        )


def _fetch(release: Release, path: Path) -> None:
    if has_sum(path, release.sha256):
        return
    print(f"Downloading {release.repository}: {release.megabytes} MB, once.")
    address = f"https://huggingface.co/{release.repository}/resolve/main/{WEIGHTS_FILE}"
    advice = f"On a computer with a network, download {address}, and save it here as {path}."
    try:
        hf_hub_download(
            release.repository, WEIGHTS_FILE, local_dir=path.parent, force_download=path.exists()
        )
    except Exception as error:  # each version and transport of the library has errors of its own
        raise CourseError(f"The download failed ({type(error).__name__}). {advice}") from error
    if not has_sum(path, release.sha256):
        raise CourseError(f"{path} does not have the expected SHA-256 sum. {advice}")
