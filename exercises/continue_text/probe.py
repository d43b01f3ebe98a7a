from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.checks.probing import (
    ORDINARY,
    Call,
    Case,
    Clause,
    Draw,
    Exercise,
    leaves_arguments_alone,
    returns,
)

VOCAB_SIZE = 97
AGAIN = "tokens that went through the model a second time"
GRADIENTS = "gradients were being recorded"
ENDED = "when the end token is chosen"
END_IN_PROMPT = "when the prompt holds the end token"
FULL = "when the context fills up"
NOTHING = "when max_new is 0, or the prompt fills the context"


def _next_after(text: list[int]) -> int:
    """Any change to the text, or to the order of its tokens, is likely to change this."""
    state = 1
    for token in text:
        state = (31 * state + token + 7) % 10_007
    return state % VOCAB_SIZE


class _Model(nn.Module):
    """It gives the token that `_choose` will take the lowest logit, so an argmax shows."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))
        self.tokens_seen, self.recorded_gradients = 0, False

    def forward(self, tokens: Tensor, cache: dict | None = None) -> Tensor:
        if tokens.dim() != 2 or len(tokens) != 1 or tokens.is_floating_point():
            shape = f"{tokens.dtype} of shape {tuple(tokens.shape)}"
            raise ValueError(f"the model takes whole numbers of shape (1, time), not {shape}")
        self.tokens_seen += tokens.numel()
        self.recorded_gradients |= torch.is_grad_enabled()
        text = [] if cache is None else cache.setdefault("text", [])
        logits = torch.zeros(1, tokens.shape[1], VOCAB_SIZE)
        for position, token in enumerate(tokens[0].tolist()):
            text.append(token)
            logits[0, position, _next_after(text)] = -1
        return logits * self.scale


def probe(function: Callable, prompt: list[int], **limits: int) -> dict[str, Any]:
    def run(prompt: list[int]) -> dict[str, Any]:
        model, choices = _Model(), []

        def choose(logits: Tensor) -> Tensor:
            if logits.shape != (1, VOCAB_SIZE):
                raise ValueError(f"choose takes logits of shape (1, vocab), not {logits.shape}")
            choices.append(logits.argmin(dim=1))
            return choices[-1].clone()

        needed = len(prompt)
        call = Call(function, {"model": model, "prompt": prompt, **limits, "choose": choose})
        again = max(0, model.tokens_seen - needed - len(choices))
        return call.observed | {AGAIN: again, GRADIENTS: model.recorded_gradients}

    run(prompt[::-1])  # nothing of an earlier call may be left
    return run(prompt)


def cases(draw: Draw) -> list[Case]:
    def case(kind, max_new, room=20, ends_at=8, end_is_zero=False):
        while True:
            text = draw.integers(VOCAB_SIZE, draw.size(3, 3, 6)).tolist()
            prompt = list(text)
            for _ in range(9):
                text.append(_next_after(text))
            end_token = text[len(prompt) + ends_at]
            # With a repeated token, the end could come early.
            if len(set(text)) == len(text) and (end_token == 0) == end_is_zero:
                break
        inputs = {"prompt": prompt, "max_new": max_new, "end_token": end_token}
        return Case(inputs | {"context": len(prompt) + room}, kind)

    return [
        case(ORDINARY, draw.size(4, 5, 8)),
        case(ORDINARY, 1),
        case(ENDED, 8, ends_at=draw.size(2, 2, 5)),
        case(ENDED, 8, ends_at=0, end_is_zero=True),
        case(END_IN_PROMPT, 4, ends_at=-1),
        case(FULL, 8, room=draw.size(2, 2, 5)),
        case(NOTHING, 0),
        case(NOTHING, 3, room=0),
    ]


EXERCISE = Exercise(
    clauses=(
        Clause("It returns the `max_new` tokens that `choose` picks, in turn.", 4, core=True),
        Clause("It stops at the end token, and leaves that out.", 2, kinds=(ENDED,)),
        Clause("An end token in the prompt stops nothing.", 1, kinds=(END_IN_PROMPT,)),
        Clause("It stops when the text fills the context.", 2, kinds=(FULL,)),
        Clause("With no room, it returns an empty list.", 1, kinds=(NOTHING,)),
        Clause("Each token goes through the model once.", 3, (AGAIN,), essential=True),
        Clause("It records no gradients.", 1, (GRADIENTS,)),
        returns("a list of ints"),
        leaves_arguments_alone(),
    ),
    cases=cases,
    probe=probe,
    symptoms={
        AGAIN: "Tokens go through the model again and again, so the cache saves nothing.",
        GRADIENTS: "The model runs while gradients are being recorded, which wastes memory.",
    },
)
