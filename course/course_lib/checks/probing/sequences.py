"""Exercises whose answer is a module that loads a checkpoint and reads a sequence of tokens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from course_lib.checks.probing.calls import RESULT, Call
from course_lib.checks.probing.exercise import Case, Clause, Exercise
from course_lib.checks.probing.plain_values import listed, same, to_plain

NOT_LOADED = "tensors of the checkpoint that no parameter holds"
PARAMETERS = "numbers in its parameters"
CACHE_GAP = "for each token in turn, how far its result in pieces is from its result whole"
REPEATS = "a second call without a cache gives the same result"
IN_PIECES = "when the text comes in pieces, through a cache"
ROUNDING = 1e-4

LOADS_EVERYTHING = Clause(
    "`load` puts every tensor of the checkpoint into its parameters.",
    1,
    (NOT_LOADED,),
    symptom="After `load`, no parameter holds the values of {got}.",
)
HAS_NO_OTHER_PARAMETERS = Clause(
    "It has no other parameters.",
    1,
    (PARAMETERS,),
    symptom="Its parameters hold {got} numbers, where the checkpoint has {expected}.",
)


def sequence_probe(
    kind: Callable,
    /,
    arguments: Mapping[str, int],
    weights: Mapping[str, Tensor],
    x: Tensor,
    pieces: Sequence[int] = (),
) -> dict[str, Any]:
    """Builds and loads the module, and runs it on `x`: whole, and in pieces of these lengths."""
    module = kind(*arguments.values())
    module.load({name: weight.clone() for name, weight in weights.items()})
    module.eval()
    with torch.no_grad():
        before = to_plain(module(x.clone()))
        call = Call(module, {"x": x.clone()})
        observed = call.observed | _what_it_holds(module, weights)
        observed[REPEATS] = same(before, to_plain(call.result), ROUNDING)
        if pieces and isinstance(call.result, Tensor):
            observed[CACHE_GAP] = _cache_gap(module, x, pieces, call.result)
    return observed


def _what_it_holds(module: Any, weights: Mapping[str, Tensor]) -> dict[str, Any]:
    """Which of the weights the module's parameters hold.

    It goes by values alone, so that a weight may be renamed, split or transposed.
    """
    held = torch.cat([torch.zeros(0), *(weight.flatten() for weight in module.parameters())])
    missing = [name for name, weight in weights.items() if not torch.isin(weight, held).all()]
    shown = missing if len(missing) <= 3 else [*missing[:2], f"{len(missing) - 2} more"]
    return {NOT_LOADED: listed(shown) if missing else "none", PARAMETERS: len(held)}


def _cache_gap(module: Any, x: Tensor, pieces: Sequence[int], whole: Tensor) -> Any:
    """How far each token's result, read in pieces, is from its result in the whole text.

    Another text is read in turns with this one, so the state has to be in the cache.
    """
    cache, other_cache, results = dict[Any, Any](), dict[Any, Any](), []
    for piece in x.split(list(pieces), dim=1):
        results.append(module(piece.clone(), cache))
        module(piece.flip(0), other_cache)
    joined = torch.cat(results, dim=1)
    if joined.shape != whole.shape:
        return f"the pieces' results together have the shape {tuple(joined.shape)}"
    gap = (joined - whole).abs().movedim(1, 0).flatten(1).amax(dim=1)
    return gap.masked_fill(gap <= ROUNDING * whole.abs().max(), 0)


def built_from(exercise: Exercise, **toys: type) -> Exercise:
    """For a module that may be built from earlier answers, which have the names of `toys`.

    It is tried twice: with the student's own parts, and with toys in their place. Either try will
    do. So a mistake in a part costs nothing more here, and a design without those parts passes too.
    """

    def probe(kind: Callable, /, **inputs: Any) -> dict[str, Any]:
        notebook = getattr(getattr(kind, "__init__", None), "__globals__", {})
        tries, errors = [], []
        for parts in ({}, toys):
            try:
                with patch.dict(notebook, parts):
                    tries.append(exercise.probe(kind, **inputs))
            except Exception as error:
                errors.append(error)
        if not tries:
            raise errors[1] if isinstance(errors[0], NotImplementedError) else errors[0]
        own, with_toys = tries[0], tries[-1]
        pairs = {
            fact: [own[fact], with_toys[fact]]
            for fact in (RESULT, CACHE_GAP)
            if fact in own and fact in with_toys
        }
        return with_toys | pairs

    def with_either(case: Case) -> Case:
        compare = dict.fromkeys((RESULT, CACHE_GAP), _either_agrees)
        return replace(case, compare=compare, told_as=f"{case.told_as} {_TWO_TRIES}")

    return replace(
        exercise, probe=probe, cases=lambda draw: list(map(with_either, exercise.cases(draw)))
    )


_TWO_TRIES = (
    "Each result below has two halves, from two runs: the first with your own earlier modules, and "
    "the second with toy ones in their place. It is enough if one half is right."
)


def _either_agrees(got: Any, expected: Any) -> bool:
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in (got, expected)):
        return got == expected
    return any(same(*pair, Case.tolerance) for pair in zip(got, expected, strict=True))
