from typing import Any

from course_lib.checks.probing import (
    ORDINARY,
    RESULT,
    Case,
    Clause,
    Draw,
    Exercise,
    Facts,
    returns,
)

SHARE, SPEEDUP = "the MLPs' share of the work", "the whole model's speed-up"
SLOWER = "when the sparse layer is slower than the dense one"
FREE = "when the layer's speed-up is infinite"
NAMES = "layer_speedup", "width", "n_layers", "vocab_size", "n_keys"


def case(kind: str, *arguments: float) -> Case:
    return Case(dict(zip(NAMES, arguments, strict=True)), kind, tolerance=1e-6)


def cases(draw: Draw) -> list[Case]:
    small = [draw.size(tiny, 2, 30) for tiny in (3, 2, 7, 5)]
    large = [draw.size(768, 256, 2048), draw.size(6, 2, 48), 50257, draw.size(512, 1, 1024)]
    return [
        case(ORDINARY, draw.number(1.2, 1.9), *small),
        case(ORDINARY, draw.number(2.1, 5), *large),
        case(SLOWER, draw.number(0.3, 0.9), *small),
        case(FREE, float("inf"), *large),
    ]


def facts(case: Case, observed: dict[str, Any]) -> Facts:
    share, speedup = observed[RESULT]
    return {SHARE: share, SPEEDUP: speedup}


EXERCISE = Exercise(
    clauses=(
        Clause("The MLPs' share of the work is right.", 3, (SHARE,), core=True),
        Clause("The whole model's speed-up is right.", 3, (SPEEDUP,), core=True),
        Clause("The layer may be slower, or infinitely fast.", 1, (SPEEDUP,), (SLOWER, FREE)),
        returns("two numbers"),
    ),
    cases=cases,
    facts=facts,
    worked_examples=[case(ORDINARY, 2.0, 2, 3, 18, 1)],
    symptoms={
        SHARE: "It gives the MLPs a share of {got}, where they have {expected}. Go through the "
        "contract's table, row by row.",
    },
)
