"""Exercises whose answer is an `nn.Module`. Its inner names and structure are the student's own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from course_lib.checks.probing.calls import RESULT, Call, gradients, weighted_sum
from course_lib.checks.probing.common_clauses import leaves_arguments_alone, returns
from course_lib.checks.probing.draws import Draw
from course_lib.checks.probing.exercise import Case, Clause, Exercise
from course_lib.checks.probing.plain_values import to_plain

LATER = "results of the later calls"
INPUT_GRADIENTS = "gradient for its inputs"
LEARNT = "first result, after a step of gradient descent on its parameters"
STEP_LENGTH = 0.1


def module_exercise(examples: Callable[[Draw], Iterable[Mapping[str, Any]]]) -> Exercise:
    """An exercise whose answer is a module. Each example has the arguments of `module_probe`."""
    return Exercise(
        clauses=(
            Clause("With the given weights, it returns the right values.", 4, core=True),
            Clause("Later calls are right too.", 2, (LATER,), builds_on_core=True),
            Clause("Gradients reach its inputs.", 1, (INPUT_GRADIENTS,), builds_on_core=True),
            Clause("Its parameters are those weights.", 2, (LEARNT,), builds_on_core=True),
            returns("a result of the right type and shape"),
            leaves_arguments_alone(),
        ),
        cases=lambda draw: [Case({"weights": {}, **example}) for example in examples(draw)],
        probe=module_probe,
        symptoms={
            LATER: "A later call gives a wrong result.",
            LEARNT: "A step of gradient descent does not change it as it should.",
        },
    )


def module_probe(
    kind: Callable[..., nn.Module],
    /,
    arguments: Mapping[str, Any],
    weights: Mapping[str, Tensor],
    calls: Sequence[Mapping[str, Any] | str],
) -> dict[str, Any]:
    """Builds the module from `arguments`, hands `weights` to its `load`, and makes the calls.

    A call is the arguments of `forward`, or the name of a method without any, such as "eval".
    """

    def built() -> Any:
        module: Any = kind(*arguments.values())
        if weights:
            module.load({name: weight.clone() for name, weight in weights.items()})
        return module

    module, observed, results = built(), dict[str, Any](), []
    forwards = [dict(call) for call in calls if not isinstance(call, str)]
    for inputs in calls:
        if isinstance(inputs, str):
            getattr(module, inputs)()
            continue
        call = Call(module, dict(inputs), *(name for name in inputs if _is_float(inputs[name])))
        results.append(to_plain(call.result))  # now, as a later call may write to it
        if not observed:
            leaves = list(call.leaves.values())
            found = gradients(lambda call=call: _score(call.result), leaves) if leaves else []  # type: ignore[misc]
            observed = call.observed | {INPUT_GRADIENTS: _joined(found)}
    learnt = _after_a_step(built(), list(forwards[0].values()))
    return observed | {RESULT: results[0], LATER: results[1:], LEARNT: learnt}


def _after_a_step(module: nn.Module, inputs: list[Any]) -> Any:
    """The module's result after a step of gradient descent.

    This shows the weights' gradients, however the weights are named, split or transposed.
    """
    parameters: list[Tensor] = [weight for weight in module.parameters() if weight.requires_grad]
    found = gradients(lambda: _score(module(*inputs)), parameters) if parameters else []
    steps = [(p, g) for p, g in zip(parameters, found, strict=False) if isinstance(g, Tensor)]
    length = sum(float(gradient.square().sum()) for _, gradient in steps) ** 0.5
    with torch.no_grad():
        for parameter, gradient in steps:
            parameter.sub_(STEP_LENGTH / (length or 1) * gradient)
        return module(*inputs)


def _score(result: Any) -> Tensor:
    return torch.stack([weighted_sum(x) for x in tree_leaves(result) if _is_float(x)]).sum()


def _joined(found: list[Tensor | str]) -> Any:
    """The first complaint, or else all the numbers in one row."""
    complaints = [each for each in found if isinstance(each, str)]
    numbers = [each.flatten() for each in found if isinstance(each, Tensor)]
    return complaints[0] if complaints else torch.cat(numbers) if numbers else []


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()
