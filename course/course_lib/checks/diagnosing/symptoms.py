"""What the facts of a wrong answer say by themselves, placed in its code where a trace can."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from course_lib.checks.diagnosing.investigation import Findings
from course_lib.checks.diagnosing.slips import located
from course_lib.checks.judging.comparison import Comparison, Mismatch, is_breakdown
from course_lib.checks.judging.results import Diagnosis
from course_lib.checks.probing.calls import CHANGED, NO_GRADIENT, OVERWRITTEN, RESULT, RETURNS
from course_lib.checks.probing.exercise import ORDINARY, Case
from course_lib.checks.probing.plain_values import as_numbers, brief, same

MOSTLY = 0.6
MAX_NAMED_KINDS = 2
MIN_EVIDENCE = 3  # cases; fewer could share a factor by chance


def seen_mismatches(answer: Comparison) -> list[Mismatch]:
    return [mismatch for mismatch in answer.wrong if answer.was_seen(mismatch)]


def not_finite(answer: Comparison) -> Mismatch | None:
    """Finds a NaN or an infinity to report.

    If the main result is wrong too, one in a special case is passed over, as it may follow from
    that.
    """
    mismatches = (s for s in seen_mismatches(answer) if is_breakdown(answer.got[s.case], s.fact))
    main = {answer.kind(mismatch) for mismatch in answer.wrong_in(answer.exercise.main_clause)}
    return next(
        (mismatch for mismatch in mismatches if not main or answer.kind(mismatch) in main), None
    )


def wrong_form(answer: Comparison) -> Iterator[Diagnosis]:
    forms = [
        (got[RETURNS], expected.get(RETURNS))
        for got, expected in zip(answer.got, answer.expected, strict=True)
        if RETURNS in got
    ]
    if forms and all(got == "None" for got, _ in forms):
        yield Diagnosis(
            "returns_none", "The function returns None: no `return` hands a result back."
        )
    elif any(got == "None" != expected for got, expected in forms):
        text = "For some inputs the function returns None, where a result is needed."
        yield Diagnosis("sometimes_none", text)
    elif mismatch := next(
        (mismatch for mismatch in seen_mismatches(answer) if mismatch.fact == RETURNS), None
    ):
        got, wanted = answer.value(mismatch), answer.wanted(mismatch)
        text = f"It returns {got}, where the contract calls for {wanted}."
        yield Diagnosis("wrong_form", "The result has the wrong type or shape.", text)


def harm_done(answer: Comparison, findings: Findings) -> Iterator[Diagnosis]:
    """NaN, lost gradients and changed arguments."""
    if mismatch := not_finite(answer):
        kind = answer.kind(mismatch)
        title = "A value becomes NaN or infinite."
        if place := findings.first("not finite"):
            yield located("not_finite", title, place, f"{{}} gives NaN or infinity {kind}.")
        else:
            yield Diagnosis("not_finite", title, f"“{mismatch.fact}” is NaN or infinite {kind}.")
    for mismatch in seen_mismatches(answer):
        value = answer.value(mismatch)
        if value == NO_GRADIENT and mismatch.fact.startswith("gradient for"):
            text = f"No gradient reaches {mismatch.fact.removeprefix('gradient for ')}."
            yield Diagnosis("no_gradient", "A gradient is lost.", text)
        elif value == OVERWRITTEN:
            text = (
                "A tensor that `backward()` needs is overwritten in place, so there is no gradient."
            )
            yield Diagnosis("overwritten_for_backward", text)
        elif mismatch.fact == CHANGED:
            title, harm = "An argument is changed in place.", f"changes the caller's `{value}`"
            if place := findings.first("changed"):
                yield located("changes_argument", title, place, f"{{}} {harm} in place.")
            else:
                yield Diagnosis("changes_argument", title, f"It {harm} in place.")


def unused_arguments(findings: Findings) -> Iterator[Diagnosis]:
    for place in findings.all("unused")[:1]:
        text = f"The argument `{place.code}` is never used."
        yield Diagnosis("unused_argument", "An argument is never used.", text)


def first_wrong_part(answer: Comparison) -> Iterator[Diagnosis]:
    """Reports the symptom of the first failing clause that has one, which names the wrong part."""
    failed = (c for c in answer.exercise.clauses if c.symptom and answer.wrong_in(c))
    if not (clause := next(failed, None)):
        return
    mismatch = answer.wrong_in(clause)[0]
    if answer.was_seen(mismatch) and not is_breakdown(answer.got[mismatch.case], mismatch.fact):
        got, expected = brief(answer.value(mismatch), 80), brief(answer.wanted(mismatch), 80)
        title = f"Not met: {clause.text}" if "{" in clause.symptom else clause.symptom
        text = clause.symptom.format(got=got, expected=expected)
        yield Diagnosis(f"part:{clause.text}", title, text)


def authored(answer: Comparison) -> Iterator[Diagnosis]:
    """The exercise's own sentences, one for each clause that has some."""
    for clause in answer.exercise.clauses:
        mismatches = [mismatch for mismatch in answer.wrong_in(clause) if answer.was_seen(mismatch)]
        if mismatch := next(
            (mismatch for mismatch in mismatches if mismatch.fact in answer.exercise.symptoms), None
        ):
            template = answer.exercise.symptoms[mismatch.fact]
            title = f"Not met: {clause.text}" if "{" in template else template
            got, expected = brief(answer.value(mismatch), 80), brief(answer.wanted(mismatch), 80)
            text = template.format(got=got, expected=expected)
            tested = sum(case.kind in clause.kinds for case in answer.cases)
            if sum(other.fact == mismatch.fact for other in mismatches) < tested:
                text = f"For some inputs, {text[0].lower()}{text[1:]}"
            yield Diagnosis(f"symptom:{mismatch.fact}", title, text)


def constant_factor(answer: Comparison) -> Iterator[Diagnosis]:
    """Reports a main result that is off by the same factor in several cases."""
    mismatches = answer.wrong_in(answer.exercise.main_clause)
    numbers = [(as_numbers(answer.value(s)), as_numbers(answer.wanted(s))) for s in mismatches]
    pairs = [(a, b) for a, b in numbers if a is not None and b is not None and a.shape == b.shape]
    if len(pairs) < max(len(mismatches), MIN_EVIDENCE):
        return
    squares = sum((wanted**2).sum() for _, wanted in pairs)
    factor = sum((got * wanted).sum() for got, wanted in pairs) / (squares or 1)
    if factor and all(same(got, factor * wanted, Case.tolerance) for got, wanted in pairs):
        text = f"Wherever it is wrong, its numbers are {factor:.4g} times the right ones."
        yield Diagnosis("factor", "The result is off by a constant factor.", text)


def wrong_verdicts(answer: Comparison) -> Iterator[Diagnosis]:
    """Reports which strings are confused, by a function that returns one of a few."""
    verdicts = [facts[RESULT] for facts in answer.expected if RESULT in facts]
    if not all(isinstance(verdict, str) for verdict in verdicts):
        return
    kinds: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for mismatch in (mismatch for mismatch in seen_mismatches(answer) if mismatch.fact == RESULT):
        kinds[brief(answer.value(mismatch), 40), answer.wanted(mismatch)][
            answer.kind(mismatch)
        ] += 1
    for said, wanted in sorted(kinds, key=lambda confusion: -kinds[confusion].total()):
        if said not in (*verdicts, "None"):
            text = f'It returns "{said}", which is none of the strings in the contract.'
            yield Diagnosis("unknown_verdict", "It returns a string that the contract lacks.", text)
        elif said != "None":
            title = f'It sometimes says "{said}" where the rules say "{wanted}".'
            ((kind, count),) = kinds[said, wanted].most_common(1)
            mostly = count > MOSTLY * kinds[said, wanted].total()
            text = f"{title[:-1]}, above all {kind}." if mostly else title
            yield Diagnosis(f"confuses:{said}:{wanted}", title, text)


def circumstances(answer: Comparison) -> Iterator[Diagnosis]:
    """Reports the one or two special kinds of case that go wrong, if all others are right."""
    kinds = list(dict.fromkeys(answer.kind(mismatch) for mismatch in answer.wrong))
    facts = {mismatch.fact for mismatch in answer.wrong}
    pairs = zip(answer.cases, answer.expected, strict=True)
    contrast = any(case.kind not in kinds and facts & tested.keys() for case, tested in pairs)
    usual = {kind for clause in answer.exercise.clauses if clause.core for kind in clause.kinds}
    is_special = ORDINARY not in kinds and not usual <= set(kinds)
    if contrast and is_special and len(kinds) <= MAX_NAMED_KINDS:
        text = f"It goes wrong {', and '.join(kinds)}. In the check's other cases it is right."
        yield Diagnosis(f"only:{kinds[0]}", f"It goes wrong {kinds[0]}.", text)
