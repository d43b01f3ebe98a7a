"""Which clauses an answer meets: True, False, or None where another fault keeps us from telling."""

from course_lib.checks.judging.comparison import Comparison, Mismatch, is_breakdown
from course_lib.checks.probing.calls import RETURNS
from course_lib.checks.probing.exercise import Clause
from course_lib.checks.probing.plain_values import as_numbers, same

States = dict[Clause, bool | None]


def clause_states(comparison: Comparison) -> States:
    states: States = {}
    earlier: list[Mismatch] = []  # what the clauses so far were seen to get wrong
    for clause in comparison.exercise.clauses:
        mismatches = comparison.wrong_in(clause)
        seen = [mismatch for mismatch in mismatches if comparison.was_seen(mismatch)]
        states[clause] = _as_seen(comparison, clause, seen, earlier)
        if states[clause] and len(seen) < len(mismatches):
            states[clause] = _met_despite_errors(comparison, clause, mismatches) or None
        earlier += seen
    return states


def _as_seen(
    comparison: Comparison, clause: Clause, mismatches: list[Mismatch], earlier: list[Mismatch]
) -> bool | None:
    if not mismatches:
        return True
    if clause.facts == (RETURNS,):
        return False  # no other fault hides the result's form
    forms = (c for c in comparison.exercise.clauses if c.facts == (RETURNS,))
    if any(map(comparison.wrong_in, forms)) and all(
        _only_in_form(comparison, s) for s in mismatches
    ):
        return None
    core = [s for c in comparison.exercise.clauses if c.core for s in comparison.wrong_in(c)]
    values = [as_numbers(comparison.value(mismatch)) for mismatch in mismatches]
    numeric = [numbers for numbers in values if numbers is not None]
    unreadable = bool(core) and not any(map(comparison.was_seen, core))
    if unreadable and (clause.builds_on_core or len(numeric) == len(mismatches)):
        return None  # these numbers were taken from a result of the wrong form
    facts, cases = {mismatch.fact for mismatch in earlier}, {mismatch.case for mismatch in earlier}
    if not clause.builds_on_core:
        # A fact that is wrong for a more basic clause would be wrong here, come what may.
        return None if all(mismatch.fact in facts for mismatch in mismatches) else False
    inherited = core or all(
        mismatch.fact in facts or mismatch.case in cases for mismatch in mismatches
    )
    if not inherited or len(numeric) < len(mismatches):
        return False
    broken_down = {s for s in mismatches + earlier if is_breakdown(comparison.got[s.case], s.fact)}
    if broken_down.isdisjoint(mismatches):
        return all(numbers.any() for numbers in numeric) or None
    return False if broken_down.isdisjoint(earlier) else None


def _only_in_form(comparison: Comparison, mismatch: Mismatch) -> bool:
    """Whether what is wrong is the result's form, or an axis of size 1 around the right numbers."""
    if mismatch.fact == RETURNS:
        return True
    got, wanted = as_numbers(comparison.value(mismatch)), as_numbers(comparison.wanted(mismatch))
    if got is None or wanted is None:
        return False
    return same(got.squeeze(), wanted.squeeze(), comparison.cases[mismatch.case].tolerance)


def _met_despite_errors(comparison: Comparison, clause: Clause, mismatches: list[Mismatch]) -> bool:
    """Whether a clause counts as met because another clause is already charged for its errors."""
    kinds = {
        comparison.kind(mismatch) for mismatch in mismatches if not comparison.was_seen(mismatch)
    }
    if clause.core or set(clause.kinds) <= kinds:
        return False
    charged = [c.kinds for c in comparison.exercise.clauses if set(c.kinds) <= kinds]
    return kinds <= {kind for each in charged for kind in each}
