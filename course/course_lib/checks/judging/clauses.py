"""Which clauses an answer meets: True, False, or None where another fault keeps us from telling."""

from course_lib.checks.judging.comparison import Comparison, Spot, is_breakdown
from course_lib.checks.probing.calls import RETURNS
from course_lib.checks.probing.exercise import Clause
from course_lib.checks.probing.plain_values import as_numbers, same

States = dict[Clause, bool | None]


def clause_states(comparison: Comparison) -> States:
    states: States = {}
    earlier: list[Spot] = []  # what the clauses so far were seen to get wrong
    for clause in comparison.exercise.clauses:
        spots = comparison.wrong_in(clause)
        seen = [spot for spot in spots if comparison.was_seen(spot)]
        states[clause] = _as_seen(comparison, clause, seen, earlier)
        if states[clause] and len(seen) < len(spots):
            states[clause] = _met_despite_errors(comparison, clause, spots) or None
        earlier += seen
    return states


def _as_seen(
    comparison: Comparison, clause: Clause, spots: list[Spot], earlier: list[Spot]
) -> bool | None:
    if not spots:
        return True
    if clause.facts == (RETURNS,):
        return False  # no other fault hides the result's form
    forms = (c for c in comparison.exercise.clauses if c.facts == (RETURNS,))
    if any(map(comparison.wrong_in, forms)) and all(_only_in_form(comparison, s) for s in spots):
        return None
    core = [s for c in comparison.exercise.clauses if c.core for s in comparison.wrong_in(c)]
    values = [as_numbers(comparison.value(spot)) for spot in spots]
    numeric = [numbers for numbers in values if numbers is not None]
    unreadable = bool(core) and not any(map(comparison.was_seen, core))
    if unreadable and (clause.builds_on_core or len(numeric) == len(spots)):
        return None  # these numbers were taken from a result of the wrong form
    facts, cases = {spot.fact for spot in earlier}, {spot.case for spot in earlier}
    if not clause.builds_on_core:
        # A fact that is wrong for a more basic clause would be wrong here, come what may.
        return None if all(spot.fact in facts for spot in spots) else False
    inherited = core or all(spot.fact in facts or spot.case in cases for spot in spots)
    if not inherited or len(numeric) < len(spots):
        return False
    broken_down = {s for s in spots + earlier if is_breakdown(comparison.got[s.case], s.fact)}
    if broken_down.isdisjoint(spots):
        return all(numbers.any() for numbers in numeric) or None
    return False if broken_down.isdisjoint(earlier) else None


def _only_in_form(comparison: Comparison, spot: Spot) -> bool:
    """Whether what is wrong is the result's form, or an axis of size 1 around the right numbers."""
    if spot.fact == RETURNS:
        return True
    got, wanted = as_numbers(comparison.value(spot)), as_numbers(comparison.wanted(spot))
    if got is None or wanted is None:
        return False
    return same(got.squeeze(), wanted.squeeze(), comparison.cases[spot.case].tolerance)


def _met_despite_errors(comparison: Comparison, clause: Clause, spots: list[Spot]) -> bool:
    """An error in one kind of case is charged once, to the clause that is about that kind."""
    kinds = {comparison.kind(spot) for spot in spots if not comparison.was_seen(spot)}
    if clause.core or set(clause.kinds) <= kinds:
        return False
    charged = [c.kinds for c in comparison.exercise.clauses if set(c.kinds) <= kinds]
    return kinds <= {kind for each in charged for kind in each}
