"""From a comparison to a result: the clauses met, the credit, and the evidence to show."""

from collections.abc import Sequence

from course_lib.checks.judging.clauses import clause_states
from course_lib.checks.judging.comparison import Comparison, Mismatch
from course_lib.checks.judging.credit import NO_SLIPS, Slips, credit
from course_lib.checks.judging.results import Counterexample, Diagnosis, Result
from course_lib.checks.probing.calls import RESULT, RETURNS

ONLY_HIDDEN = "It is right on the self-check's inputs, but not on others of the same kind."
ELSEWHERE = "On other inputs it runs, but its result is wrong."
ON_TRUST = "(Assumed for now: the rest must be right first.)"


def is_unwritten(name: str, public: Comparison) -> bool:
    stubs = [error["stub"] for error in public.errors.values()]
    return stubs == [name] * len(public.cases)


def judge(
    name: str,
    public: Comparison,
    hidden: Comparison | None = None,
    diagnoses: Sequence[Diagnosis] = (),
    slips: Slips = NO_SLIPS,
    is_attempt: bool = False,
) -> Result:
    """Turns comparisons into a result. Hidden cases count, but only public ones are quoted."""
    if not public.wrong and not (hidden and hidden.wrong):
        return Result(name, 1.0, clauses=[(c.text, True) for c in public.exercise.clauses])
    whole = public + hidden if hidden else public
    states = clause_states(whole)
    result = Result(name)
    for clause, met in states.items():
        on_trust = met and any(map(whole.was_seen, whole.wrong_in(clause)))
        result.clauses.append((f"{clause.text} {ON_TRUST}" if on_trust else clause.text, met))
    result.share, result.credit = credit(whole, states, slips, is_attempt)
    result.diagnoses = list(diagnoses)
    if not public.wrong:
        result.cause = ONLY_HIDDEN
    for error in list(public.errors.values())[:1]:
        result.cause, result.line = f"{error['type']}: {error['message']}", error["line"]
    result.counterexample = _counterexample(public)
    if public.errors and result.counterexample:
        result.notes.append(ELSEWHERE)
    return result


def _counterexample(public: Comparison) -> Counterexample | None:
    """An example from the first case that ran and went wrong. The small cases come first."""
    mismatch = next(
        (mismatch for mismatch in public.wrong if mismatch.case not in public.errors), None
    )
    if mismatch is None:
        return None
    form, result = Mismatch(mismatch.case, RETURNS), Mismatch(mismatch.case, RESULT)
    unread = not public.was_seen(mismatch) or public.value(form) == "None"
    if form in public.wrong or (unread and RETURNS in public.expected[mismatch.case]):
        mismatch = form  # a wrong type or shape explains all the rest
    elif result in public.wrong and isinstance(public.wanted(mismatch), bool):
        mismatch = result
    case = public.cases[mismatch.case]
    return Counterexample(case, mismatch.fact, public.wanted(mismatch), public.value(mismatch))
