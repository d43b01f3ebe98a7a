"""A copy of `transformers`' GPT-2 in which lab 8 swaps the MLPs for sparse ones."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.models.pretrained import Pretrained

Rule = Callable[[Tensor], Tensor]  # (tokens, N) scores -> (tokens, N) booleans: the experts kept


class WindowScores(NamedTuple):
    """How a model did on some windows of some texts."""

    losses: Tensor  # (text, window)
    token_shares: Tensor  # (text, window, time): of the experts that each token used, in all layers

    @classmethod
    def joined(cls, texts: Sequence["WindowScores"]) -> "WindowScores":
        return cls(*map(torch.cat, zip(*texts, strict=True)))

    @property
    def loss(self) -> float:
        return self.losses.mean().item()

    @property
    def shares(self) -> Tensor:
        """(text, window)."""
        return self.token_shares.mean(dim=-1)


class SwappableGPT2:
    """It shares its weights with the original, so a copy costs almost no memory.

    GPT-2's activations at a text's first position are far larger than all the others. So every
    text here follows an end-of-text token, which the original model reads, with its dense MLPs.
    """

    def __init__(self, real: Pretrained) -> None:
        self.real, self.original = real, real.reference.requires_grad_(False)
        shared = {id(weight): weight for weight in self.original.parameters()}
        self.model = copy.deepcopy(self.original, shared)
        self.blocks = self.model.transformer.h
        for block in self.blocks:
            block.mlp.act = nn.GELU("tanh")  # the same function, but faster: a fair rival to time
        self._kept: list[Tensor] = []

    def watch(self, rule: Rule) -> Rule:
        """The same rule, but this model notes what it decides."""

        def watched(scores: Tensor) -> Tensor:
            self._kept.append(keep := rule(scores))
            return keep

        return watched

    def read(self, tokens: Tensor, cache: Any = None) -> tuple[Tensor, Tensor]:
        """(batch, time) -> the head's input, and the share of the experts that each token used."""
        self._kept.clear()
        cache = self.new_cache(len(tokens)) if cache is None else cache
        features = self.model.transformer(tokens, cache).last_hidden_state
        if not self._kept:
            return features, torch.ones(tokens.shape)
        return features, torch.stack(self._kept).float().mean(dim=(0, 2)).view(tokens.shape)

    def new_cache(self, batch: int) -> Any:
        """The keys and values of the end-of-text token."""
        start = torch.full((batch, 1), self.real.end_token)
        _, cache = self.original.transformer(start, use_cache=True).to_tuple()
        return cache

    def logits(self, tokens: Tensor) -> Tensor:
        """(batch, time) -> (batch, time, vocab)."""
        return self.model.lm_head(self.read(tokens)[0])

    def score(self, windows: Tensor) -> WindowScores:
        """Of (text, window, time) tokens."""
        losses, shares = [], []
        for batch in windows:
            features, used = self.read(batch)
            shares.append(used)
            for row, tokens in zip(features, batch, strict=True):  # all logits would take 300 MB
                losses.append(F.cross_entropy(self.model.lm_head(row[:-1]), tokens[1:]))
        return WindowScores(torch.stack(losses).view(windows.shape[:2]), torch.stack(shares))

    def mlp_inputs(self, windows: Tensor) -> list[Tensor]:
        """What each layer's MLP is given while the model reads these windows: (tokens, width)."""
        seen: dict[nn.Module, list[Tensor]] = {block.mlp: [] for block in self.blocks}

        def note(mlp: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            seen[mlp].append(inputs[0].flatten(0, 1))

        hooks = [mlp.register_forward_pre_hook(note) for mlp in seen]
        for batch in windows.flatten(0, 1).split(12):
            self.read(batch)
        for hook in hooks:
            hook.remove()
        return [torch.cat(pieces) for pieces in seen.values()]

    def write(self, prompt: list[int], n_tokens: int, seed: int) -> tuple[list[int], Tensor]:
        """The prompt and tokens drawn from the 20 likeliest, with each one's share of experts."""
        generator, cache = torch.Generator().manual_seed(seed), self.new_cache(1)
        features, used = self.read(torch.tensor([prompt]), cache)
        tokens, shares = list(prompt), [used[0]]
        for _ in range(n_tokens):
            best = self.model.lm_head(features[0, -1:])[0].topk(20)
            token = best.indices[torch.multinomial(best.values.softmax(0), 1, generator=generator)]
            features, used = self.read(token[None], cache)
            tokens.append(int(token))
            shares.append(used[0])
        return tokens, torch.cat(shares)
