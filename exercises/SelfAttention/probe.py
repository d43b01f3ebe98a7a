from course_lib.checks.probing import (
    CACHE_GAP,
    HAS_NO_OTHER_PARAMETERS,
    IN_PIECES,
    LOADS_EVERYTHING,
    ORDINARY,
    REPEATS,
    SMALL_AXES,
    Case,
    Clause,
    Draw,
    Exercise,
    leaves_arguments_alone,
    returns,
    sequence_probe,
    with_cost,
)
from course_lib.checks.probing.gpt2_checkpoints import attention_weights, gaussian

ONE_TOKEN = "when the text is one token, which can only attend to itself"
EVEN = "when every query is zero, so that attention is spread evenly"
ONE_HEAD = "when there is one head"
LARGE_SCORES = "when the scores are in the hundreds"
ONE_BY_ONE = "when the tokens come one at a time, through a cache"


def cases(draw: Draw) -> list[Case]:
    def case(kind, n_heads, head_size, batch, time, pieces=()):
        width = n_heads * head_size
        weights = attention_weights(draw, width)
        if kind == EVEN:
            weights["c_attn.weight"][:, :width], weights["c_attn.bias"][:width] = 0, 0
        inputs = {
            "arguments": {"width": width, "n_heads": n_heads},
            "weights": weights,
            "x": gaussian(draw, batch, time, width, std=20 if kind == LARGE_SCORES else 1),
            "pieces": pieces,
        }
        told = f"random weights, n_heads = {n_heads} and x of shape {batch, time, width}, {kind}."
        return Case(inputs, kind, told_as=f"{told} Pieces: {pieces}." if pieces else told)

    batch, time = draw.size(1, 2, 3), draw.size(3, 5, 7)
    heads, size = draw.size(2, 2, 3), draw.size(2, 4, 4)
    return [
        case(ONE_TOKEN, 1, 4, batch, 1),
        case(EVEN, 1, 4, batch, time),
        case(ONE_HEAD, 1, size + 1, batch, time),
        case(ORDINARY, heads, size, batch, time),
        case(LARGE_SCORES, heads, size, batch, 4),
        case(SMALL_AXES, 3, 1, 3, 3),
        case(SMALL_AXES, 2, 2, 1, 1),
        case(IN_PIECES, heads, size, batch, 6, [2, 1, 3]),
        *([] if draw.tiny else [case(ONE_BY_ONE, 2, 12, 1, 24, [1] * 24)]),
    ]


EXERCISE = with_cost(
    Exercise(
        clauses=(
            LOADS_EVERYTHING,
            Clause(
                "Without a cache, it remembers nothing.",
                1,
                (REPEATS,),
                (EVEN, ORDINARY),
                symptom="The same call gives another result the second time. Something of a text "
                "stays behind: in the module, or in a default argument such as `cache={{}}`.",
            ),
            Clause(
                "A text of one token gives that token's value, projected.",
                2,
                kinds=(ONE_TOKEN,),
                core=True,
                symptom="It is wrong even for one token, where the scores play no part. Look at "
                "which third is the values, at `c_proj`, and at which way round each matrix is.",
            ),
            Clause(
                "A token attends to itself and to earlier tokens only.",
                2,
                kinds=(EVEN,),
                core=True,
                symptom="It is right for one token, but not when all the scores are equal. Look at "
                "the causal mask, and at the softmax and its axis.",
            ),
            Clause(
                "With one head, the scores are right.",
                2,
                kinds=(ONE_HEAD,),
                core=True,
                symptom="It is right when all the scores are equal, but not otherwise. Look at the "
                "scores: which thirds are q and k, and what their product is divided by.",
            ),
            Clause(
                "With several heads, it is right.",
                2,
                core=True,
                symptom="It is right with one head, but not with several. Look at how the channels "
                "are split into heads and joined again, and at the size that scales the scores.",
            ),
            Clause("Scores in the hundreds do no harm.", 1, kinds=(LARGE_SCORES,)),
            Clause("Axes of size 1, or of equal size, work.", 1, kinds=(SMALL_AXES,)),
            Clause(
                "Through a cache, a text in pieces gives the same result as whole.",
                3,
                (CACHE_GAP,),
                (IN_PIECES, ONE_BY_ONE),
                builds_on_core=True,
                symptom="The cache is wrong: in pieces, a text gives another result than whole. "
                "Look at what is stored, and at the mask of a piece that follows earlier tokens.",
            ),
            HAS_NO_OTHER_PARAMETERS,
            returns("a tensor of the shape of x"),
            leaves_arguments_alone(),
        ),
        cases=cases,
        probe=sequence_probe,
    ),
    slack=2,
    kind=ONE_BY_ONE,
)
