"""What the facts of a wrong answer say by themselves, placed in its code where a trace can."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from course_lib.checks.diagnosing.investigation import Findings
from course_lib.checks.diagnosing.slips import located
from course_lib.checks.judging.comparison import Comparison, Spot, is_breakdown
from course_lib.checks.judging.results import Diagnosis
from course_lib.checks.probing.calls import CHANGED, NO_GRADIENT, OVERWRITTEN, RESULT, RETURNS
from course_lib.checks.probing.exercise import ORDINARY
from course_lib.checks.probing.plain_values import brief, listed

MOSTLY = 0.6
MAX_NAMED_KINDS, MAX_SUSPECT_LINES = 2, 4


def seen_spots(answer: Comparison) -> list[Spot]:
    return [spot for spot in answer.wrong if answer.was_seen(spot)]


def not_finite(answer: Comparison) -> Spot | None:
    return next((s for s in seen_spots(answer) if is_breakdown(answer.got[s.case], s.fact)), None)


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
    elif spot := next((spot for spot in seen_spots(answer) if spot.fact == RETURNS), None):
        text = (
            f"It returns {answer.value(spot)}, where the contract calls for {answer.wanted(spot)}."
        )
        yield Diagnosis("wrong_form", "The result has the wrong type or shape.", text)


def harm_done(answer: Comparison, findings: Findings) -> Iterator[Diagnosis]:
    """NaN, lost gradients and changed arguments."""
    if spot := not_finite(answer):
        kind = answer.kind(spot)
        title = "A value becomes NaN or infinite."
        if place := findings.first("not finite"):
            yield located("not_finite", title, place, f"{{}} gives NaN or infinity {kind}.")
        else:
            yield Diagnosis("not_finite", title, f"“{spot.fact}” is NaN or infinite {kind}.")
    for spot in seen_spots(answer):
        value = answer.value(spot)
        if value == NO_GRADIENT and spot.fact.startswith("gradient for"):
            title = "A gradient is lost."
            text = f"No gradient reaches {spot.fact.removeprefix('gradient for ')}."
            if len({place.number for place in findings.all("cut")}) == 1:
                cut = f"{{}} keeps the numbers, but not their link to the gradient. {text}"
                yield located("no_gradient", title, findings.all("cut")[0], cut)
            else:
                yield Diagnosis("no_gradient", title, text)
        elif value == OVERWRITTEN:
            text = (
                "A tensor that `backward()` needs is overwritten in place, so there is no gradient."
            )
            yield Diagnosis("overwritten_for_backward", text)
        elif spot.fact == CHANGED:
            title, harm = "An argument is changed in place.", f"changes the caller's `{value}`"
            if place := findings.first("changed"):
                yield located("changes_argument", title, place, f"{{}} {harm} in place.")
            else:
                yield Diagnosis("changes_argument", title, f"It {harm} in place.")


def unused_arguments(findings: Findings) -> Iterator[Diagnosis]:
    for place in findings.all("unused")[:1]:
        text = f"The argument `{place.code}` is never used."
        yield Diagnosis("unused_argument", "An argument is never used.", text)


def authored(answer: Comparison) -> Iterator[Diagnosis]:
    """The exercise's own sentences, one for each clause that has some."""
    for clause in answer.exercise.clauses:
        spots = [spot for spot in answer.wrong_in(clause) if answer.was_seen(spot)]
        if spot := next((spot for spot in spots if spot.fact in answer.exercise.symptoms), None):
            template = answer.exercise.symptoms[spot.fact]
            title = f"Not met: {clause.text}" if "{" in template else template
            got, expected = brief(answer.value(spot), 80), brief(answer.wanted(spot), 80)
            text = template.format(got=got, expected=expected)
            tested = sum(case.kind in clause.kinds for case in answer.cases)
            if sum(other.fact == spot.fact for other in spots) < tested:
                text = f"For some inputs, {text[0].lower()}{text[1:]}"
            yield Diagnosis(f"symptom:{spot.fact}", title, text)


def waypoint(findings: Findings) -> Iterator[Diagnosis]:
    right, suspects = findings.all("waypoint"), findings.all("suspect")
    numbers = sorted({place.number for place in suspects})
    if right and 0 < len(numbers) <= MAX_SUSPECT_LINES:
        values = listed([f"`{code}`" for code in dict.fromkeys(place.code for place in right)])
        text = (
            f"Right answers compute the same as your {values}. What goes wrong is in "
            f"line{'s' * (len(numbers) > 1)} {listed(list(map(str, numbers)))}."
        )
        line = "\n".join(dict.fromkeys(p.line for p in sorted(suspects, key=lambda p: p.number)))
        yield Diagnosis(
            "late_step", "The first steps are right, and a later one is not.", text, line
        )


def wrong_verdicts(answer: Comparison) -> Iterator[Diagnosis]:
    """For a function that returns one of a few strings."""
    verdicts = [facts[RESULT] for facts in answer.expected if RESULT in facts]
    if not all(isinstance(verdict, str) for verdict in verdicts):
        return
    kinds: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for spot in (spot for spot in seen_spots(answer) if spot.fact == RESULT):
        kinds[brief(answer.value(spot), 40), answer.wanted(spot)][answer.kind(spot)] += 1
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
    """If what is right in other cases goes wrong in just one or two special kinds."""
    kinds = list(dict.fromkeys(answer.kind(spot) for spot in answer.wrong))
    facts = {spot.fact for spot in answer.wrong}
    pairs = zip(answer.cases, answer.expected, strict=True)
    contrast = any(case.kind not in kinds and facts & tested.keys() for case, tested in pairs)
    usual = {kind for clause in answer.exercise.clauses if clause.core for kind in clause.kinds}
    is_special = ORDINARY not in kinds and not usual <= set(kinds)
    if contrast and is_special and len(kinds) <= MAX_NAMED_KINDS:
        text = f"It goes wrong {', and '.join(kinds)}. In the check's other cases it is right."
        yield Diagnosis(f"only:{kinds[0]}", f"It goes wrong {kinds[0]}.", text)
