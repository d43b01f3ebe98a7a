import hashlib
import io
import math
import random
import ssl
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch

from course_lib.data import bpe, corpus, downloads, robot
from course_lib.data.python_docs import python_docs_text
from course_lib.data.windows import consecutive_windows, random_windows
from course_lib.errors import CourseError


def test_the_robot_floors():
    assert robot.entropy_per_character() == pytest.approx(math.log(192) / 32.25)
    assert robot.window_floor(64) == pytest.approx(0.187, abs=5e-4)


def test_the_window_floor_matches_counting():
    text = robot.robot_text(20_000)

    def entropy(length):
        counts = Counter(text[i : i + length] for i in range(len(text) - length))
        return -sum(n * math.log(n / counts.total()) for n in counts.values()) / counts.total()

    assert robot.window_floor(8) == pytest.approx((entropy(9) - entropy(1)) / 8, abs=0.002)


def test_no_paragraph_of_the_built_in_text_repeats():
    paragraphs = python_docs_text().split("\n\n")
    assert len(set(paragraphs)) == len(paragraphs) > 1000


def test_windows_cover_the_text():
    tokens, source = torch.arange(23), torch.Generator().manual_seed(0)
    x, y = next(random_windows(tokens, rows=500, length=4, source=source))
    assert set(x[:, 0].tolist()) == set(range(19))
    assert torch.equal(y, x + 1)
    batches = consecutive_windows(tokens, rows=2, length=4)
    assert torch.cat([y.flatten() for _, y in batches]).tolist() == list(range(1, 23))


@pytest.fixture
def small_bpe(monkeypatch):
    def offline():
        raise CourseError("No network.")

    monkeypatch.setattr(bpe, "gpt2_tokenizer", offline)
    tokenizer = bpe.gpt2_or_stand_in("the robot  avoids the box")
    monkeypatch.setattr(corpus, "gpt2_tokenizer", lambda: tokenizer)
    return tokenizer


@pytest.mark.parametrize("kind", ["gpt2", "char"])
def test_a_text_as_windows_saves_it_gives_the_same_tokens(tmp_path, monkeypatch, small_bpe, kind):
    monkeypatch.setattr(corpus, "PIECE_CHARACTERS", 100)
    words = ["the", " robot", "  ", "\n", "\n\n", " 日本語", " é", "<|endoftext|>", " box."]
    text = "".join(random.Random(0).choices(words, k=3000))
    path = tmp_path / "text.txt"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    tokens, tokenizer = corpus.load_tokens([str(path)], kind)
    assert tokens.tolist() == tokenizer.encode(text)
    assert tokenizer.decode(tokens.tolist()) == text
    assert tokens.element_size() == 2


def test_a_download_is_checked_and_made_once(tmp_path, monkeypatch):
    (tmp_path / "play.txt").write_bytes(b"To be")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("LMCOURSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(downloads, "TINY_SHAKESPEARE_URL", f"{address}/missing.txt")
    with pytest.raises(CourseError, match="Without a network, save that file as"):
        corpus.load_tokens(["tiny"], "char")
    monkeypatch.setattr(downloads, "TINY_SHAKESPEARE_URL", f"{address}/play.txt")
    with pytest.raises(CourseError, match="SHA-256"):
        corpus.load_tokens(["tiny"], "char")
    assert not list(tmp_path.glob("cache/*"))

    monkeypatch.setattr(downloads, "TINY_SHAKESPEARE_SHA256", hashlib.sha256(b"To be").hexdigest())
    first, _ = corpus.load_tokens(["tiny"], "char")
    server.shutdown()
    server.server_close()
    again, tokenizer = corpus.load_tokens(["tiny"], "char")
    assert tokenizer.decode(first.tolist()) == tokenizer.decode(again.tolist()) == "To be"


def test_a_download_has_certificates_where_python_brings_none(tmp_path, monkeypatch):
    def urlopen(url, timeout, context):
        assert context.get_ca_certs() and context.verify_mode == ssl.CERT_REQUIRED
        return io.BytesIO(b"text")

    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setattr(downloads, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(downloads, "urlopen", urlopen)
    assert not ssl.create_default_context().get_ca_certs()
    digest = hashlib.sha256(b"text").hexdigest()
    assert downloads.fetch_once("a.txt", "https://example.edu/a.txt", digest).read_text() == "text"
