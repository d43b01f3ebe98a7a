"""What an exercise is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from course_lib.checks.probing.calls import RESULT, plain_probe
from course_lib.checks.probing.draws import Draw
from course_lib.checks.probing.isolation import usual_settings

Facts = dict[str, Any]  # what one case showed, under names that a student can read
ORDINARY = "on ordinary inputs"
ANSWER_SECONDS = 10


@dataclass(frozen=True)
class Case:
    """One trial of a function."""

    inputs: dict[str, Any]
    # Says which clauses it tests. Students read it after "It is wrong", as in "when k is 1".
    kind: str = ORDINARY
    tolerance: float = 1e-4  # relative to the largest expected value
    told_as: str = ""  # for a student to read, where the inputs themselves would not help
    # By fact, a rule (got, expected) -> bool that takes the place of "equal within the tolerance".
    compare: Mapping[str, Callable[[Any, Any], bool]] = field(default_factory=dict)


@dataclass(frozen=True)
class Clause:
    """One requirement of a contract: these facts, in these kinds of case, match the answer's."""

    text: str
    weight: int
    facts: tuple[str, ...] = (RESULT,)
    kinds: tuple[str, ...] = (ORDINARY,)
    # The main result. Other clauses count only once a core one is met, so a shape earns nothing.
    core: bool = False
    # The purpose of the exercise: an answer that breaks it keeps at most half of the points.
    essential: bool = False
    # For gradients and the like. While the main result is wrong these cannot be right, so until
    # then any finite values meet the clause.
    builds_on_core: bool = False
    # What it means if this is the first such clause to fail. {got} and {expected} are filled in.
    symptom: str = ""


@dataclass(frozen=True)
class Exercise:
    clauses: tuple[Clause, ...]  # the basic ones first
    cases: Callable[[Draw], list[Case]]
    # probe(function, **case.inputs) runs beside the student's code, so it only watches.
    probe: Callable[..., dict[str, Any]] = field(default_factory=plain_probe)
    # facts(case, observed) runs in the judge's process, and removes what the contract leaves free.
    facts: Callable[[Case, dict[str, Any]], Facts] = lambda case, observed: observed
    # The lab's own examples, with which the self-check begins.
    worked_examples: Sequence[Case] = ()
    # By fact, what to tell a student who gets it wrong. {got} and {expected} are filled in.
    symptoms: Mapping[str, str] = field(default_factory=dict)
    # Working versions of the earlier exercises that this one may call.
    stand_ins: Mapping[str, Callable] = field(default_factory=dict)
    seconds: float = ANSWER_SECONDS  # of processor time, for all the self-check's cases together

    def __post_init__(self) -> None:
        for name, function in self.stand_ins.items():
            function.__qualname__ = name  # an error then names what the student called

    @property
    def main_clause(self) -> Clause:
        return next(clause for clause in self.clauses if clause.core)

    @cached_property
    def public_cases(self) -> list[Case]:
        return [*self.worked_examples, *self.drawn(Draw(0, tiny=True)), *self.drawn(Draw(1))]

    def drawn(self, draw: Draw) -> list[Case]:
        with usual_settings():
            return self.cases(draw)
