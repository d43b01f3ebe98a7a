"""The share of an exercise's points that an answer earns. docs/grading.md states the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from course_lib.checks.judging.clauses import States
from course_lib.checks.judging.comparison import Comparison, Mismatch, agree, is_breakdown
from course_lib.checks.probing.calls import RESULT
from course_lib.checks.probing.exercise import Clause, Facts

# The least that one mistake costs: in a side requirement or a special case; in the main result; and
# if it defeats the exercise's purpose, or stops the function in its main task.
MINOR, MAIN, GRAVE = 0.25, 0.4, 0.5
ATTEMPT = 0.3  # what a real attempt keeps, however many mistakes it has


@dataclass(frozen=True)
class Slips:
    """Faults that have been located, and the clauses in which nothing else is wrong."""

    count: int = 0
    clauses: frozenset[Clause] = frozenset()


NO_SLIPS = Slips()


def slips_among(answer: Comparison, mistakes: Sequence[Sequence[Facts]]) -> Slips:
    """Finds which faults these known mistakes explain, given what each shows on the same cases."""

    def explained_by(test: Callable[[Mismatch, Facts], bool]) -> set[Mismatch]:
        return {
            mismatch
            for mismatch in answer.wrong
            for facts in mistakes
            if test(mismatch, facts[mismatch.case])
        }

    alike = explained_by(
        lambda s, facts: agree(answer.got[s.case], facts, s.fact, answer.cases[s.case])
    )
    explained = {mismatch for mismatch in alike if answer.was_seen(mismatch)}
    # Any code can crash, so errors are put down to a mistake only if the main result bears it out.
    if explained.issuperset(answer.wrong_in(answer.exercise.main_clause)):
        explained = alike | explained_by(lambda mismatch, facts: is_breakdown(facts, mismatch.fact))
    clauses = (c for c in answer.exercise.clauses if explained.issuperset(answer.wrong_in(c)))
    return Slips(len(mistakes), frozenset(clauses))


def credit(
    comparison: Comparison, states: States, slips: Slips, is_attempt: bool
) -> tuple[float, str]:
    """The share, and what a student should know about how it came about."""
    unmet = [clause for clause, met in states.items() if not met]
    if not any(clause.core and (met or clause in slips.clauses) for clause, met in states.items()):
        if is_attempt:
            return ATTEMPT, "The main result is wrong, so this keeps the points for a real attempt."
        reason = "No points yet: a ✓ counts only in a real attempt at the main result."
        return 0.0, reason if any(states.values()) else ""

    # A located mistake is charged once, at the dearest clause that it could have broken.
    explained = [_cost(comparison, states, clause) for clause in unmet if clause in slips.clauses]
    costs = sorted(explained, reverse=True)[: slips.count]
    if costs:
        costs += [MINOR] * (slips.count - len(costs))
    costs += _unlocated_costs(comparison, states, [c for c in unmet if c not in slips.clauses])
    share = round(max(1 - (sum(costs) or MINOR), ATTEMPT), 9)
    return share, _reason(comparison, states, is_charged_once=len(explained) > slips.count)


def _cost(comparison: Comparison, states: States, clause: Clause) -> float:
    """What breaking one clause costs, as a share of the points."""
    if _is_grave(comparison, clause, states[clause]):
        return GRAVE
    weight = clause.weight / sum(each.weight for each in states)
    return min(max(weight, MAIN if clause.core else MINOR), GRAVE)


def _unlocated_costs(comparison: Comparison, states: States, unmet: list[Clause]) -> list[float]:
    """One cost for a wrong main result, one for each other broken clause, and one for errors."""
    cost, costs = partial(_cost, comparison, states), []
    broken = [clause for clause in unmet if states[clause] is False]
    if main := [clause for clause in broken if clause.core]:
        spoilt = {mismatch.case for clause in main for mismatch in comparison.wrong_in(clause)}
        costs.append(max(*map(cost, main), len(spoilt) / len(comparison.cases)))
        broken = [clause for clause in broken if RESULT not in clause.facts]  # the same fault
    costs += [cost(clause) for clause in broken if not clause.core]
    if raising := [clause for clause in unmet if _raises(comparison, clause)]:
        costs.append(max(map(cost, raising)))
    return costs


def _raises(comparison: Comparison, clause: Clause) -> bool:
    return any(mismatch.case in comparison.errors for mismatch in comparison.wrong_in(clause))


def _is_grave(comparison: Comparison, clause: Clause, met: bool | None) -> bool:
    is_main = clause == comparison.exercise.main_clause
    return (clause.essential and met is False) or (is_main and _raises(comparison, clause))


def _reason(comparison: Comparison, states: States, is_charged_once: bool) -> str:
    for clause, met in states.items():
        if _is_grave(comparison, clause, met):
            why = "it stops with an error in its main task."
            if clause.essential and met is False:
                why = f"this is what the exercise is for: {clause.text}"
            return f"It keeps at most half of the points, because {why}"
    return "A mistake costs points once, however many clauses it breaks." if is_charged_once else ""
