from course_lib.checks.probing import (
    CACHE_GAP,
    HAS_NO_OTHER_PARAMETERS,
    IN_PIECES,
    LOADS_EVERYTHING,
    ORDINARY,
    Case,
    Clause,
    Draw,
    Exercise,
    Toy,
    built_from,
    leaves_arguments_alone,
    part_is_right,
    returns,
    sequence_probe,
)
from course_lib.checks.probing.gpt2_checkpoints import (
    attention_weights,
    block_weights,
    gaussian,
    mlp_weights,
    showing_the_gelu,
    standardised,
    with_plain_norms,
    zeroed,
)

STREAM = "when attention and the MLP both add zero"
ATTENTION = "when only attention is at work"
MLP = "when only the MLP is at work"
NORMS = "when a norm is at work, with one of attention and the MLP"


class ToyAttention(Toy):
    names = frozenset(attention_weights(Draw(0), 1))


class ToyMLP(Toy):
    names, mixes_tokens = frozenset(mlp_weights(Draw(0), 1)), False

    def __init__(self, width):
        super().__init__(width, n_heads=0)

    def forward(self, x):
        return super().forward(x)


def cases(draw: Draw) -> list[Case]:
    batch, time, n_heads = draw.size(1, 2, 2), draw.size(2, 3, 5), 2
    width = n_heads * draw.size(2, 3, 4)
    weights, x = block_weights(draw, width), gaussian(draw, batch, time, width)
    attention_only, mlp_only = zeroed(weights, "mlp.c_proj"), zeroed(weights, "attn.c_proj")

    def case(kind, weights, x, pieces=()):
        arguments = {"width": width, "n_heads": n_heads}
        inputs = {"arguments": arguments, "weights": weights, "x": x, "pieces": pieces}
        return Case(
            inputs, kind, told_as=f"random weights and x of shape {tuple(x.shape)}, {kind}."
        )

    return [
        case(STREAM, zeroed(weights, "c_proj"), x),
        case(ATTENTION, with_plain_norms(attention_only), standardised(x)),
        case(MLP, with_plain_norms(showing_the_gelu(mlp_only, "mlp.")), standardised(x)),
        case(NORMS, attention_only, x / 100),  # so small that epsilon matters
        case(NORMS, mlp_only, x / 100),
        case(ORDINARY, weights, x),
        case(IN_PIECES, weights, gaussian(draw, batch, 6, width), [2, 1, 3]),
    ]


EXERCISE = built_from(
    Exercise(
        clauses=(
            LOADS_EVERYTHING,
            part_is_right(
                "If attention and the MLP add zero, it returns x.",
                STREAM,
                "The residual stream is wrong: with attention and the MLP at zero, x should come "
                "out unchanged. Look for a missing or extra `x +`, or a norm on the stream itself.",
            ),
            part_is_right(
                "With only attention at work, it is right.",
                ATTENTION,
                "The attention step is wrong: the block is right until attention adds something.",
            ),
            part_is_right(
                "With only the MLP at work, it is right.",
                MLP,
                "The MLP step is wrong: the block is right until the MLP adds something.",
            ),
            part_is_right(
                "With the norms at work too, each step is right.",
                NORMS,
                "A norm is wrong or missing: both steps are right as long as their norms change "
                "nothing. Look at which norm goes where, at its weights, and at its epsilon.",
            ),
            part_is_right(
                "The whole block is right.",
                ORDINARY,
                "Each step is right alone, but not both together. Look at their order, and at "
                "which x the second one reads and adds to.",
            ),
            Clause(
                "Through a cache, a text in pieces gives the same result as whole.",
                2,
                (CACHE_GAP,),
                (IN_PIECES,),
                builds_on_core=True,
                symptom="The cache is wrong: in pieces, a text gives another result than whole. "
                "Attention needs the block's own cache.",
            ),
            HAS_NO_OTHER_PARAMETERS,
            returns("a tensor of the shape of x"),
            leaves_arguments_alone(),
        ),
        cases=cases,
        probe=sequence_probe,
    ),
    SelfAttention=ToyAttention,
    MLP=ToyMLP,
)
