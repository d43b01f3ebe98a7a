"""Choosing what to tell a student about a wrong answer. docs/grading.md has the method."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from torch.utils._pytree import tree_leaves

from course_lib.checks.diagnosing import symptoms
from course_lib.checks.diagnosing.catalogued import exact_match, partial_matches
from course_lib.checks.diagnosing.errors import explain_error
from course_lib.checks.diagnosing.investigation import Findings, Investigate
from course_lib.checks.diagnosing.slips import SLIPS, slip_at
from course_lib.checks.diagnosing.steps import ENOUGH, TOKEN
from course_lib.checks.judging.comparison import Comparison
from course_lib.checks.judging.credit import Slips, slips_among
from course_lib.checks.judging.recording import Mistake, Recording
from course_lib.checks.judging.results import Diagnosis
from course_lib.checks.probing.calls import CHANGED, RESULT
from course_lib.checks.probing.observations import ran_out_of_memory
from course_lib.checks.probing.tasks import Runner

MAX_DIAGNOSES = 3
STUB_LEFT_IN = Diagnosis(
    "stub_left_in",
    "The stub's `raise NotImplementedError` is still there, and the function stops at it.",
)


@dataclass(frozen=True)
class Explanation:
    diagnoses: list[Diagnosis] = field(default_factory=list)
    # The grounds for partial credit, which the grader tests again on its hidden cases.
    mistakes: list[Mistake] = field(default_factory=list)  # that it shares with the catalogue
    repaired: str = ""  # the source of a version that passes
    is_attempt: bool = False  # a real one, whatever is wrong with it

    def slips(self, answer: Comparison) -> Slips:
        if self.repaired:
            return Slips(1, frozenset(answer.exercise.clauses))
        return slips_among(answer, [mistake.facts for mistake in self.mistakes])


@dataclass(frozen=True)
class Diagnostician:
    name: str
    probe: str
    recording: Recording

    def explain(self, answer: Comparison, runner: Runner) -> Explanation:
        # Like an endless loop, these are not experimented with, and so earn no credit as a slip.
        fatal = (
            e["type"] == "SystemExit" or ran_out_of_memory({"error": e})
            for e in answer.errors.values()
        )
        if not answer.wrong or any(fatal):
            return Explanation()
        if not (mistake := exact_match(answer, self.recording.mistakes)):
            return self.investigate(answer, runner)
        known = Explanation(
            [Diagnosis(mistake.id, mistake.explanation)], [mistake], is_attempt=True
        )
        if len(known.slips(answer).clauses) == len(answer.exercise.clauses):
            return known
        return replace(self.investigate(answer, runner), diagnoses=known.diagnoses)

    def investigate(self, answer: Comparison, runner: Runner) -> Explanation:
        task = Investigate(
            self.name, self.probe, self.recording, answer.got, _worth_tracing(answer)
        )
        findings = task.run(runner)
        # Code that does next to nothing can be like a mistake by chance.
        is_token = findings.effort == TOKEN or _is_constant(answer)
        shared = [] if is_token else partial_matches(answer, self.recording.mistakes)
        is_attempt = not is_token and (bool(shared) or findings.effort == ENOUGH)
        faults = _distinct(_faults(answer, findings, shared))
        edit = findings.first("edit")
        if edit and edit.detail in SLIPS and findings.repaired:
            said = STUB_LEFT_IN if STUB_LEFT_IN in faults else slip_at(edit)
            part = symptoms.first_wrong_part(answer)
            return Explanation([said, *part], shared, findings.repaired, is_attempt)
        patterns = [] if shared else _distinct(_patterns(answer))[: max(0, 2 - len(faults))]
        return Explanation(faults[:MAX_DIAGNOSES] + patterns, shared, is_attempt=is_attempt)


def _is_constant(answer: Comparison) -> bool:
    """Whether every result that it gives is, or is filled with, one and the same value."""
    results = [seen["observed"].get(RESULT) for seen in answer.observations if "observed" in seen]
    values = {repr(value) for value in tree_leaves(results) if value is not None}
    return len(results) > 1 and len(values) == 1


def _faults(answer: Comparison, findings: Findings, shared: list[Mistake]) -> Iterator[Diagnosis]:
    """What is wrong with the answer as it stands, the most telling first."""
    yield from (Diagnosis(mistake.id, mistake.explanation) for mistake in shared)
    for error in list(answer.errors.values())[:1]:
        if error["line"].startswith("raise NotImplementedError") and not error["stub"]:
            yield STUB_LEFT_IN
        elif meaning := explain_error(error, findings):
            yield meaning
    # In a result of the wrong form, it is not known which values should carry a gradient.
    wrong_form = list(symptoms.wrong_form(answer))
    yield from wrong_form or symptoms.harm_done(answer, findings)
    yield from [] if wrong_form else symptoms.first_wrong_part(answer)
    yield from symptoms.unused_arguments(findings)
    yield from symptoms.authored(answer)


def _patterns(answer: Comparison) -> Iterator[Diagnosis]:
    """Regularities in how, and when, its results are off."""
    yield from symptoms.constant_factor(answer)
    yield from symptoms.wrong_verdicts(answer)
    yield from symptoms.circumstances(answer)


def _worth_tracing(answer: Comparison) -> list[int]:
    """The first case with an error, with NaN, and with a changed argument."""
    changed = (
        mismatch for mismatch in symptoms.seen_mismatches(answer) if mismatch.fact == CHANGED
    )
    firsts = symptoms.not_finite(answer), next(changed, None)
    return list(dict.fromkeys([*list(answer.errors)[:1], *(s.case for s in firsts if s)]))


def _distinct(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    found: dict[tuple[str, str], Diagnosis] = {}
    for diagnosis in diagnoses:
        found.setdefault((diagnosis.id, diagnosis.line), diagnosis)
    return list(found.values())
