"""Clauses, and the facts behind them, that many exercises share."""

from collections.abc import Callable
from typing import Any

from course_lib.checks.probing.calls import CHANGED, RESULT, RETURNS, gradient_name
from course_lib.checks.probing.exercise import ORDINARY, Case, Clause, Facts
from course_lib.checks.probing.plain_values import as_numbers, listed

LARGE = "when values are in the thousands"
SMALL_AXES = "when an axis has size 1, or two have the same size"
DIRECTION = "direction of the gradient"


def returns(what: str, *kinds: str) -> Clause:
    return Clause(f"It returns {what}.", 1, (RETURNS,), kinds or (ORDINARY,))


def leaves_arguments_alone(*kinds: str) -> Clause:
    return Clause("It does not change its arguments.", 1, (CHANGED,), kinds or (ORDINARY,))


def survives_large(inputs: str, *facts: str) -> Clause:
    text = f"{inputs} in the thousands do no harm."
    return Clause(text, 1, facts or (RESULT,), (LARGE,), builds_on_core=True)


def gradients_reach(
    *arguments: str, kinds: tuple[str, ...] = (ORDINARY,), essential: bool = False
) -> Clause:
    text = f"The right gradients reach {listed(arguments)}."
    facts = tuple(map(gradient_name, arguments))
    return Clause(text, 2, facts, kinds, essential=essential, builds_on_core=True)


def part_is_right(text: str, kind: str, symptom: str) -> Clause:
    """A clause for a kind of case that brings one more part into play.

    `symptom` names that part.
    """
    return Clause(text, 2, kinds=(kind,), core=True, symptom=symptom)


def with_direction(gradient: str) -> Callable[[Case, dict[str, Any]], Facts]:
    """Facts that also tell whether a loss is right but for a constant factor."""

    def facts(case: Case, observed: dict[str, Any]) -> Facts:
        values = as_numbers(observed[gradient])
        direction = observed[gradient] if values is None else values / (abs(values).max() or 1)
        return observed | {DIRECTION: direction}

    return facts


def gives_verdict(verdict: str, weight: int, *kinds: str) -> Clause:
    """A clause for one of the strings that a function may return. Use it with `with_verdicts`."""
    text = f'It says "{verdict}" just when the rules do.'
    return Clause(text, weight, (f'it says "{verdict}"',), kinds, core=True)


def with_verdicts(*verdicts: str) -> Callable[[Case, dict[str, Any]], Facts]:
    return lambda case, observed: (
        observed | {f'it says "{verdict}"': observed[RESULT] == verdict for verdict in verdicts}
    )
