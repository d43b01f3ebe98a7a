"""A toy language whose entropy is known exactly, so a loss can be held against its floor."""

import itertools
import math
import random
from collections import Counter

ACTORS = ("robot", "arm", "drone", "cart")
ACTIONS = ("picks up", "moves to", "inspects", "avoids")
COLOURS = ("red", "green", "blue")
THINGS = ("box", "bin", "cone", "tool")

SENTENCES = tuple(
    f"the {actor} {action} the {colour} {thing}. "
    for actor, action, colour, thing in itertools.product(ACTORS, ACTIONS, COLOURS, THINGS)
)
WORDS = frozenset("".join(SENTENCES).replace(".", "").split())


def robot_text(n_sentences: int = 1200, seed: int = 0) -> str:
    """Sentences drawn independently, each of the 192 equally likely."""
    return "".join(random.Random(seed).choices(SENTENCES, k=n_sentences))


def next_characters(opening: str) -> set[str]:
    """The characters that the language allows after this opening of a sentence."""
    rests = (s.removeprefix(opening) for s in SENTENCES if s.startswith(opening))
    return {rest[0] for rest in rests if rest}


def entropy_per_character() -> float:
    """Nats per character for a reader who has seen the whole sentence so far."""
    mean_length = sum(map(len, SENTENCES)) / len(SENTENCES)
    return math.log(len(SENTENCES)) / mean_length


def window_floor(context: int) -> float:
    """The lowest expected loss on windows of `context` characters that start anywhere.

    It lies above the entropy because a window's first characters do not tell where in a
    sentence it began. By the chain rule, the losses along a window add up to the entropy of
    all context + 1 characters less the entropy of the first.
    """
    return (_window_entropy(context + 1) - _window_entropy(1)) / context


def _window_entropy(length: int) -> float:
    # A full stop shows where a sentence ends, and what follows is independent of what came
    # before. So a window is one sentence's tail plus a fresh text, and fresh[n] is the
    # entropy of a fresh text's first n characters.
    def entropy(openings: list[str], n: int) -> float:
        counts = Counter(opening[:n] for opening in openings)
        shares = {opening: count / len(openings) for opening, count in counts.items()}
        return sum(p * (fresh[n - len(seen)] - math.log(p)) for seen, p in shares.items())

    fresh = [0.0]
    for n in range(1, length + 1):
        fresh.append(entropy(list(SENTENCES), n))
    # The space after a full stop is kept with it: alone, it would pass for any other space.
    tails = [sentence[start:] for sentence in SENTENCES for start in range(len(sentence) - 1)]
    spaces = [" " + sentence for sentence in SENTENCES]
    return entropy(tails + spaces, length)


def real_word_share(text: str) -> float:
    """The share of a text's words that the language has. The last may be cut, so it is left out."""
    words = text.replace(".", " ").split()[:-1]
    return sum(word in WORDS for word in words) / max(len(words), 1)
