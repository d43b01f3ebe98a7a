import torch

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
    block_weights,
    model_weights,
    showing_the_gelu,
    standardised,
    with_plain_norms,
    zeroed,
)

HEAD = "when the weight of ln_f is zero, so that the head only sees its bias"
LAST_NORM = "when only the token embedding, the last norm and the head are at work"
EPSILON = "when the embeddings are so small that the last norm's epsilon matters"
POSITIONS = "when the position embedding is at work, and no block is"
ATTENTION = "when one block's attention is at work"
MLP = "when one block's MLP is at work"
NORMS = "when one block's norms are at work"
ONE_BLOCK = "when there is one block"
EDGES = "when the text is one token, or fills the context"


class ToyBlock(Toy):
    names, passes_input_on = frozenset(block_weights(Draw(0), 1)), True


def cases(draw: Draw) -> list[Case]:
    vocab_size, context, n_heads = draw.size(3, 7, 9), draw.size(7, 10, 11), 2
    width, batch, time = n_heads * draw.size(2, 3, 3), draw.size(1, 2, 2), draw.size(3, 4, 5)
    n_layers = draw.size(2, 3, 3)

    def case(kind, weights, batch=batch, time=time, pieces=()):
        layers = sum(name.endswith("ln_1.bias") for name in weights)
        arguments = {"vocab_size": vocab_size, "context": context, "width": width}
        arguments |= {"n_heads": n_heads, "n_layers": layers}
        tokens = (draw.integers(vocab_size, batch, 1) + 2 * torch.arange(time)) % vocab_size
        inputs = {"arguments": arguments, "weights": weights, "x": tokens, "pieces": pieces}
        return Case(inputs, kind, told_as=f"random weights and tokens {tokens.tolist()}, {kind}.")

    one = model_weights(draw, vocab_size, context, width, 1)
    deep = model_weights(draw, vocab_size, context, width, n_layers)
    table = one["wte.weight"]
    no_positions = zeroed(one, "wpe") | {"wte.weight": standardised(table)}
    plain = with_plain_norms(no_positions, "h.0.ln_")
    tiny = no_positions | {"wte.weight": table / 100}  # so small that epsilon matters
    return [
        case(HEAD, zeroed(one, "c_proj", "ln_f.weight")),
        case(LAST_NORM, zeroed(one, "c_proj", "wpe")),
        case(POSITIONS, zeroed(one, "c_proj")),
        case(EPSILON, zeroed(tiny, "c_proj")),
        case(ATTENTION, zeroed(plain, "mlp.c_proj")),
        case(MLP, showing_the_gelu(zeroed(plain, "attn.c_proj"), "h.0.mlp.")),
        case(NORMS, zeroed(tiny, "mlp.c_proj")),
        case(NORMS, zeroed(tiny, "attn.c_proj")),
        case(ONE_BLOCK, one),
        case(ORDINARY, deep),
        case(EDGES, one, 1, 1),
        case(EDGES, one, 1, context),
        case(IN_PIECES, deep, time=6, pieces=[2, 1, 3]),
        case(IN_PIECES, zeroed(one, "c_proj"), 1, context, [context - 2, 1, 1]),
    ]


EXERCISE = built_from(
    Exercise(
        clauses=(
            LOADS_EVERYTHING,
            part_is_right(
                "For a fixed output of the last norm, the logits are right.",
                HEAD,
                "The head is wrong: the logits are off even when `ln_f` gives nothing but its "
                "bias. Look at what happens after that norm, and that its output is what is used.",
            ),
            part_is_right(
                "With the token embedding and the last norm at work too, they are right.",
                LAST_NORM,
                "The head is right, but the last norm is wrong, or what reaches it. With the "
                "positions and the blocks at zero, that should be the token's row of `wte`, "
                "handed on by the residual stream.",
            ),
            part_is_right(
                "With the positions too, they are right.",
                POSITIONS,
                "The embeddings are wrong: the logits are right until the positions are added.",
            ),
            part_is_right(
                "With very small embeddings, they are right.",
                EPSILON,
                "The last norm is wrong for very small values. Look at its epsilon.",
            ),
            part_is_right(
                "With one block's attention at work, they are right.",
                ATTENTION,
                "Attention is wrong, or the way that a block is applied: the embeddings, the last "
                "norm and the head are right, until a block's attention adds something.",
            ),
            part_is_right(
                "With one block's MLP at work, they are right.",
                MLP,
                "The MLP is wrong: the logits are right until a block's MLP adds something.",
            ),
            part_is_right(
                "With one block's norms at work, they are right.",
                NORMS,
                "A norm in the block is wrong or missing: attention and the MLP are right as long "
                "as their norms change nothing.",
            ),
            part_is_right(
                "With one whole block, they are right.",
                ONE_BLOCK,
                "Each part is right alone, but not all together. Look at their order.",
            ),
            part_is_right(
                "With several blocks, they are right.",
                ORDINARY,
                "It is right with one block, but not with several. Look at which weights and "
                "cache each block gets, at their order, and at what happens between them.",
            ),
            Clause("A text of one token works, and one that fills the context.", 1, kinds=(EDGES,)),
            Clause(
                "Through a cache, a text in pieces gives the same logits as whole.",
                4,
                (CACHE_GAP,),
                (IN_PIECES,),
                builds_on_core=True,
                symptom="The cache is wrong: in pieces, a text gives other logits than whole. "
                "Positions have to go on counting, and each block needs a cache of its own.",
            ),
            HAS_NO_OTHER_PARAMETERS,
            returns("a tensor of shape (batch, time, vocab_size)"),
            leaves_arguments_alone(),
        ),
        cases=cases,
        probe=sequence_probe,
    ),
    GPT2Block=ToyBlock,
)
