"""Lab 7's solution beside `transformers`: the same logits and text, and the time to generate.

python benchmarks/gpt2.py [--turns 5]     (in the repository's root)
"""

import argparse
import math
from functools import partial
from typing import Any

import torch

from course_lib.data.python_docs import python_docs_text
from course_lib.models.pretrained import RELEASES, Pretrained
from course_lib.training.timing import median_seconds
from grader.authoring.labs import load_lab
from grader.course import open_course

# Tokens of the prompt, new tokens, and the temperature.
TASKS = (8, 50, 0.0), (8, 50, 0.8), (500, 50, 0.0)
TOP_P = 0.9


def solution() -> dict[str, Any]:
    namespace: dict[str, Any] = {"math": math, "torch": torch, "nn": torch.nn}
    namespace["F"] = torch.nn.functional
    for answer in load_lab(open_course().directory, "lab7").answers.values():
        exec(answer, namespace)
    return namespace


@torch.no_grad()
def compare(real: Pretrained, lab: dict[str, Any], turns: int) -> None:
    model = lab["GPT2"](real.vocab_size, real.context, real.width, real.n_heads, real.n_layers)
    model.load(real.weights())
    text = real.tokenizer.encode(python_docs_text()[:20_000])
    whole = torch.tensor([text[: real.context]])
    gap = (model(whole) - real.reference(whole).logits).abs().max()
    print(f"{real.name}: over {real.context} tokens, the logits differ by at most {gap:.1e}")

    def ours(prompt: list[int], n: int, temperature: float) -> list[int]:
        settings = temperature, None, TOP_P, torch.Generator().manual_seed(0)
        choose = lambda logits: lab["sample_next"](logits, *settings)  # noqa: E731
        return lab["continue_text"](model, prompt, n, None, real.context, choose)

    def theirs(prompt: list[int], n: int, temperature: float) -> list[int]:
        sampling = {"do_sample": True, "temperature": temperature, "top_p": TOP_P, "top_k": 0}
        options = {"max_new_tokens": n, "eos_token_id": None, **(sampling if temperature else {})}
        return real.reference.generate(torch.tensor([prompt]), **options)[0, len(prompt) :].tolist()

    for length, n, temperature in TASKS:
        rivals = [partial(rival, text[:length], n, temperature) for rival in (ours, theirs)]
        first, second = (rival() for rival in rivals)
        own, other = median_seconds(rivals, turns, warm_up=0)  # both have just run
        print(
            f"  {n} tokens after {length}, temperature {temperature}: {own:.2f} s against "
            f"{other:.2f} s ({other / own:.2f}x)",
            "" if temperature else f"same text = {first == second}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=5)
    turns = parser.parse_args().turns
    for real in map(Pretrained, RELEASES):
        if real.is_here():
            compare(real, solution(), turns)
