"""Holding the facts of an answer against the expected ones, case by case."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from course_lib.checks.probing.calls import RETURNS, UNREADABLE
from course_lib.checks.probing.exercise import Case, Clause, Exercise, Facts
from course_lib.checks.probing.observations import Observation
from course_lib.checks.probing.plain_values import as_numbers, same, to_plain

ERROR = "error"


class Mismatch(NamedTuple):
    """Names one fact of one case, in which an answer differs from what was expected."""

    case: int
    fact: str


def tested_facts(exercise: Exercise, case: Case) -> list[str]:
    clauses = (clause for clause in exercise.clauses if case.kind in clause.kinds)
    return list(dict.fromkeys(fact for clause in clauses for fact in clause.facts))


def facts_of(exercise: Exercise, case: Case, observation: Observation) -> Facts:
    """The facts that some clause tests in this case, and the form of the result."""
    if error := observation.get("error"):
        if error["type"] == "ZeroDivisionError":  # each Python words this one in its own way
            return {ERROR: error["type"]}
        # Without its numbers, a message is the same wherever the same slip was made.
        return {ERROR: f"{error['type']}: {re.sub(r'[0-9]+', '#', error['message'])}"}
    observed = observation["observed"]
    try:
        with np.errstate(all="ignore"):
            found = observed | exercise.facts(case, dict(observed))
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        found = observed  # the result has the wrong form, but what else was seen still holds
    wanted = [*tested_facts(exercise, case), RETURNS]
    return {fact: to_plain(found[fact]) for fact in wanted if fact in found}


def agree(got: Facts, expected: Facts, fact: str, case: Case) -> bool:
    if ERROR in got or ERROR in expected:
        return got.get(ERROR) == expected.get(ERROR)
    values = got.get(fact, UNREADABLE), expected.get(fact, UNREADABLE)
    return case.compare[fact](*values) if fact in case.compare else same(*values, case.tolerance)


def is_breakdown(facts: Facts, fact: str) -> bool:
    """Whether the case ended in an error, or this fact in NaN or infinity."""
    numbers = as_numbers(facts.get(fact))
    return ERROR in facts or (numbers is not None and not np.isfinite(numbers).all())


@dataclass(frozen=True)
class Comparison:
    exercise: Exercise
    cases: Sequence[Case]
    observations: Sequence[Observation]
    got: Sequence[Facts]
    expected: Sequence[Facts]

    @classmethod
    def of(
        cls,
        exercise: Exercise,
        cases: Sequence[Case],
        observations: Sequence[Observation],
        expected: Sequence[Facts],
    ) -> "Comparison":
        got = [facts_of(exercise, *pair) for pair in zip(cases, observations, strict=True)]
        return cls(exercise, cases, observations, got, expected)

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(
            self.exercise,
            [*self.cases, *other.cases],
            [*self.observations, *other.observations],
            [*self.got, *other.got],
            [*self.expected, *other.expected],
        )

    @cached_property
    def wrong(self) -> list[Mismatch]:
        """The facts that differ from the expected ones, by case and then by clause."""
        return list(self.unlike(self.expected))

    def unlike(self, others: Sequence[Facts]) -> Iterator[Mismatch]:
        return mismatches_between(self.exercise, self.cases, self.got, others)

    def wrong_in(self, clause: Clause) -> list[Mismatch]:
        return [s for s in self.wrong if s.fact in clause.facts and self.kind(s) in clause.kinds]

    def kind(self, mismatch: Mismatch) -> str:
        return self.cases[mismatch.case].kind

    def value(self, mismatch: Mismatch) -> Any:
        return self.got[mismatch.case].get(mismatch.fact, UNREADABLE)

    def wanted(self, mismatch: Mismatch) -> Any:
        return self.expected[mismatch.case][mismatch.fact]

    def was_seen(self, mismatch: Mismatch) -> bool:
        """Whether this fact was observed at all. An error or an unreadable result prevents that."""
        return self.value(mismatch) != UNREADABLE

    @cached_property
    def errors(self) -> dict[int, dict[str, str]]:
        """The errors that the function raised, by the number of the case."""
        return {n: seen["error"] for n, seen in enumerate(self.observations) if "error" in seen}


def mismatches_between(
    exercise: Exercise, cases: Sequence[Case], one: Sequence[Facts], other: Sequence[Facts]
) -> Iterator[Mismatch]:
    for number, case in enumerate(cases):
        for fact in tested_facts(exercise, case):
            if not agree(one[number], other[number], fact, case):
                yield Mismatch(number, fact)
