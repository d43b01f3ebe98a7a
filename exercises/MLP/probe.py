from course_lib.checks.probing import (
    HAS_NO_OTHER_PARAMETERS,
    LOADS_EVERYTHING,
    ORDINARY,
    Case,
    Clause,
    Draw,
    Exercise,
    leaves_arguments_alone,
    returns,
    sequence_probe,
)
from course_lib.checks.probing.gpt2_checkpoints import gaussian, mlp_weights, showing_the_gelu

LINEAR = "when every hidden value is so large that the GELU leaves it as it is"
BENT = "when the hidden values are near -2.7, where the forms of GELU differ most"


def cases(draw: Draw) -> list[Case]:
    def case(kind, batch, time, width):
        weights = mlp_weights(draw, width)
        if kind == LINEAR:
            weights["c_fc.bias"] += 15
        inputs = {
            "arguments": {"width": width},
            "weights": showing_the_gelu(weights) if kind == BENT else weights,
            "x": gaussian(draw, batch, time, width),
        }
        return Case(
            inputs, kind, told_as=f"random weights and x of shape {batch, time, width}, {kind}."
        )

    sizes = draw.size(1, 2, 3), draw.size(2, 4, 5), draw.size(3, 6, 7)
    return [*(case(kind, *sizes) for kind in (LINEAR, ORDINARY, BENT)), case(ORDINARY, 1, 1, 2)]


EXERCISE = Exercise(
    clauses=(
        LOADS_EVERYTHING,
        Clause(
            "Its two linear layers are right.",
            3,
            kinds=(LINEAR,),
            core=True,
            symptom="It is wrong even where the GELU changes nothing. Look at the two linear "
            "layers, their biases, and at anything else that is done to x.",
        ),
        Clause(
            "The tanh form of the GELU stands between them.",
            3,
            kinds=(ORDINARY, BENT),
            core=True,
            symptom="The linear layers are right, but the GELU between them is not.",
        ),
        HAS_NO_OTHER_PARAMETERS,
        returns("a tensor of the shape of x"),
        leaves_arguments_alone(),
    ),
    cases=cases,
    probe=sequence_probe,
)
