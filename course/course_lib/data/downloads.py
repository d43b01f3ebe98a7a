"""Files that are fetched once, checked against their sums, and then work offline."""

import hashlib
import os
import ssl
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import certifi
from platformdirs import user_cache_path

from course_lib.errors import CourseError
from course_lib.files import write_atomically

MAX_DOWNLOAD_BYTES = 10_000_000
TINY_SHAKESPEARE_URL = (
    "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt"
)
TINY_SHAKESPEARE_SHA256 = "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"


def cache_folder() -> Path:
    return Path(os.environ.get("LMCOURSE_CACHE") or user_cache_path("lmcourse"))


def has_sum(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def fetch_once(name: str, url: str, sha256: str) -> Path:
    path = cache_folder() / name
    if has_sum(path, sha256):
        return path
    trusted = ssl.create_default_context()
    trusted.load_verify_locations(certifi.where())  # python.org's macOS build has none of its own
    try:
        with urlopen(url, timeout=30, context=trusted) as response:
            content = response.read(MAX_DOWNLOAD_BYTES)
    except (OSError, HTTPException) as error:
        raise CourseError(
            f"Could not download {url} ({error}). Without a network, save that file as {path}."
        ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise CourseError(f"{url} does not have the expected SHA-256 sum, so it was not kept.")
    write_atomically(path, content)
    return path


def tiny_shakespeare() -> Path:
    return fetch_once("tinyshakespeare.txt", TINY_SHAKESPEARE_URL, TINY_SHAKESPEARE_SHA256)
