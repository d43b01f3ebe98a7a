"""Recognising the catalogue's mistakes by what they do."""

from collections.abc import Sequence

from course_lib.checks.judging.comparison import (
    Comparison,
    Mismatch,
    agree,
    is_breakdown,
    mismatches_between,
)
from course_lib.checks.judging.recording import Mistake
from course_lib.checks.probing.plain_values import as_numbers


def exact_match(answer: Comparison, mistakes: Sequence[Mistake]) -> Mistake | None:
    """The mistake that behaves like the answer in every case.

    If every case ends in an error, there is too little to tell one cause from another.
    """
    if len(answer.errors) == len(answer.cases):
        return None
    return next((m for m in mistakes if not any(answer.unlike(m.facts))), None)


def partial_matches(answer: Comparison, mistakes: Sequence[Mistake]) -> list[Mistake]:
    """Mistakes that the answer shares, in all that they disturb, beside faults of its own."""
    main = set(answer.wrong_in(answer.exercise.main_clause))
    shared: dict[str, set[Mismatch]] = {}
    for mistake in mistakes:
        disturbed = set(
            mismatches_between(answer.exercise, answer.cases, mistake.facts, answer.expected)
        )
        # Whether a slip ends in NaN or in an error depends on the style of the code around it.
        disturbed = {
            mismatch
            for mismatch in disturbed
            if not is_breakdown(mistake.facts[mismatch.case], mismatch.fact)
        }
        # So does the gradient at a tie, so the same main result is proof enough.
        shown = main if main <= disturbed and _is_telling(answer, main) else disturbed
        is_new = disturbed not in shared.values()
        if (
            is_new
            and _is_telling(answer, shown)
            and all(
                agree(answer.got[case], mistake.facts[case], fact, answer.cases[case])
                for case, fact in shown
            )
        ):
            shared[mistake.id] = disturbed
    return [
        mistake
        for mistake in mistakes
        if mistake.id in shared and not any(shared[mistake.id] < other for other in shared.values())
    ]


def _is_telling(answer: Comparison, mismatches: set[Mismatch]) -> bool:
    """Whether the results are too particular to equal a mistake's by accident.

    An equal error, NaN or whole number may well have another cause.
    """
    values = (as_numbers(answer.value(mismatch)) for mismatch in mismatches)
    return any(v is not None and (abs(v) > 0).all() and (v != v.round()).any() for v in values)
