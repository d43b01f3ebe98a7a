from typing import Any

from course_lib.checks.probing import RESULT, Case, Clause, Draw, Exercise, Facts, returns

PARAMETERS, BYTES = "parameters", "bytes of the cache"
NAMES = "vocab_size", "context", "width", "n_layers", "batch", "n_tokens"


def exactly(*sizes: int) -> Case:
    return Case(dict(zip(NAMES, sizes, strict=True)), tolerance=1e-12)


def cases(draw: Draw) -> list[Case]:
    small = [draw.size(tiny, 2, 30) for tiny in (5, 40, 2, 3, 7, 11)]
    large = [
        draw.random.randint(*bounds) for bounds in [(30_000, 60_000), (512, 2048), (256, 2048)]
    ]
    return [exactly(*small), exactly(*large, draw.size(12, 2, 48), 1, draw.size(100, 1, 512))]


def facts(case: Case, observed: dict[str, Any]) -> Facts:
    parameters, cache_bytes = observed[RESULT]
    return {PARAMETERS: parameters, BYTES: cache_bytes}


EXERCISE = Exercise(
    clauses=(
        Clause("The number of parameters is exact.", 3, (PARAMETERS,), core=True),
        Clause("The cache's bytes are exact.", 2, (BYTES,), core=True),
        returns("two ints"),
    ),
    cases=cases,
    facts=facts,
    worked_examples=[exactly(10, 8, 4, 1, 1, 3)],
    symptoms={
        PARAMETERS: "It counts {got} parameters, where there are {expected}. Go through the "
        "contracts' tables, tensor by tensor.",
        BYTES: "It counts {got} bytes in the cache, where there are {expected}.",
    },
)
