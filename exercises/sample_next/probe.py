import torch

from course_lib.checks.probing import (
    DISTRIBUTION,
    ORDINARY,
    Case,
    Clause,
    Draw,
    Exercise,
    leaves_arguments_alone,
    random_exercise,
    returns,
)
from course_lib.checks.probing.distributions import REPEATABLE, same_distribution

GREEDY = "when the temperature is 0"
TOP_K = "when top_k cuts"
TOP_P = "when top_p cuts"
TOGETHER = "when the temperature, top_k and top_p all act"
EXTREMES = "when top_k exceeds the vocabulary, or the best token alone exceeds top_p"

# Rows of two shapes, so that a cut that is worked out for one row is wrong for the other. No
# top_p below is near a sum of these probabilities, at its temperature.
CHANCES = [0.4, 0.25, 0.15, 0.1, 0.06, 0.04], [0.7, 0.12, 0.08, 0.05, 0.03, 0.02]
BATCH = 1000
ONE_ROW = "the shape of the result for a batch of one row"


def cases(draw: Draw) -> list[Case]:
    def case(kind, temperature, top_k, top_p):
        rows = torch.tensor([draw.random.sample(row, len(row)) for row in CHANCES])
        rows = (rows.log() + draw.number(0, 3)).round(decimals=2)
        inputs = {"logits": rows.repeat(BATCH // 2, 1), "temperature": temperature}
        shown = [[round(logit, 2) for logit in row] for row in rows.tolist()]
        told = f"logits whose rows take turns in {shown}; {temperature=}, {top_k=} and {top_p=}"
        inputs |= {"top_k": top_k, "top_p": top_p}
        return Case(inputs, kind, told_as=told, compare={DISTRIBUTION: same_distribution})

    if draw.tiny:
        return [
            case(ORDINARY, 2.0, None, 1.0),
            case(GREEDY, 0.0, 3, 0.9),
            case(EXTREMES, 1.0, 9, 0.2),
        ]
    return [
        case(ORDINARY, draw.number(0.5, 0.7), None, 1.0),
        case(GREEDY, 0.0, None, 1.0),
        case(TOP_K, 1.0, draw.random.choice([2, 3]), 1.0),
        case(TOP_P, 1.0, None, draw.number(0.72, 0.77)),
        case(TOGETHER, 2.0, 4, draw.number(0.55, 0.6)),
        case(EXTREMES, 1.0, 9, 0.2),
    ]


def drawn_rightly(text, weight, kind, symptom):
    is_main = kind in (ORDINARY, TOP_K, TOP_P)
    return Clause(text, weight, (DISTRIBUTION,), (kind,), core=is_main, symptom=symptom)


_RANDOM = random_exercise(lambda draw: [], outcomes=list)


def probe(function, logits, **settings):
    observed = _RANDOM.probe(function, logits=logits.clone(), **settings)
    one = function(logits[:1], *settings.values(), torch.Generator())
    return observed | {ONE_ROW: str(tuple(getattr(one, "shape", ())))}


EXERCISE = Exercise(
    clauses=(
        drawn_rightly(
            "With no cut, each row's token is drawn from softmax(logits / temperature).",
            3,
            ORDINARY,
            "The chances are wrong even with no cut. Look at the temperature, and at the draw, "
            "which needs a random number of its own for each row.",
        ),
        drawn_rightly(
            "Temperature 0 takes each row's best token.",
            1,
            GREEDY,
            "At temperature 0 it does not take each row's best token.",
        ),
        drawn_rightly(
            "top_k keeps each row's k best tokens.",
            2,
            TOP_K,
            "The temperature is right, but the top-k cut is not.",
        ),
        drawn_rightly(
            "top_p keeps the fewest best tokens whose probabilities reach it.",
            3,
            TOP_P,
            "The temperature and top-k are right, but the top-p cut is not.",
        ),
        drawn_rightly(
            "The temperature acts first, then top_k, then top_p on what is left.",
            2,
            TOGETHER,
            "Each step is right alone, but not all together. Look at their order, and at which "
            "probabilities top-p adds up.",
        ),
        drawn_rightly(
            "A top_k beyond the vocabulary cuts nothing, and the best token always stays.",
            1,
            EXTREMES,
            "It goes wrong with a top_k beyond the vocabulary and a very small top_p.",
        ),
        Clause("All randomness comes from the generator.", 1, (REPEATABLE,)),
        Clause("A batch of one row keeps its axis.", 1, (ONE_ROW,), (ORDINARY, GREEDY)),
        returns("an integer tensor of shape (batch,)", ORDINARY, GREEDY),
        leaves_arguments_alone(ORDINARY, TOP_K, TOP_P),
    ),
    cases=cases,
    probe=probe,
    symptoms={
        REPEATABLE: _RANDOM.symptoms[REPEATABLE],
        ONE_ROW: "The result for one row has the shape {got}, and not {expected}.",
    },
    seconds=_RANDOM.seconds,
)
