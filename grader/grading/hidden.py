"""The hidden test of one exercise: other inputs than the self-check's, held against the answer."""

import random
from functools import cache

from course_lib.checks.diagnosing.explanation import Explanation
from course_lib.checks.diagnosing.investigation import ObserveRepaired
from course_lib.checks.judging.comparison import Comparison
from course_lib.checks.judging.credit import Slips, slips_among
from course_lib.checks.judging.judge import is_unwritten, judge
from course_lib.checks.judging.results import Result
from course_lib.checks.probing.draws import Draw
from course_lib.checks.probing.observations import Observation
from course_lib.checks.probing.tasks import Observe, Runner
from course_lib.checks.self_check import SelfCheck
from grader.authoring.answer_key import AnswerKey

HIDDEN_ROUNDS = 2


class HiddenTest:
    def __init__(self, key: AnswerKey, self_check: SelfCheck, seed: int) -> None:
        """`seed` is the course's secret. It decides the hidden cases and their order."""
        self.name, self.probe, self.exercise = key.name, key.probe, key.exercise
        self.key, self.self_check = key, self_check
        secret = random.Random(f"{seed} {key.name}")
        rounds = [Draw(secret.getrandbits(96)) for _ in range(HIDDEN_ROUNDS)]
        self.cases = [case for draw in rounds for case in key.exercise.drawn(draw)]
        secret.shuffle(self.cases)
        self.expected = key.expected(self.cases)
        self._facts_of_mistake = cache(lambda id: key.mistake(id, self.cases).facts)

    def grade(self, runner: Runner) -> Result:
        """Feedback comes from the public cases alone, in processes that hold no hidden input.

        So the diagnosis is the self-check's, and it can give nothing away.
        """
        public = self.self_check.compare(runner)
        if is_unwritten(self.name, public):
            return Result(self.name, written=False)
        hidden = self._compared(Observe(self.probe, self.cases).run(runner))
        explanation = self.self_check.diagnostician.explain(public, runner)
        slips = self._confirmed_slips(explanation, public, hidden, runner)
        return judge(
            self.name, public, hidden, explanation.diagnoses, slips, explanation.is_attempt
        )

    def _compared(self, observations: list[Observation]) -> Comparison:
        return Comparison.of(self.exercise, self.cases, observations, self.expected)

    def _confirmed_slips(
        self, explanation: Explanation, public: Comparison, hidden: Comparison, runner: Runner
    ) -> Slips:
        """The located mistakes that explain the hidden cases too.

        Only those earn partial credit.
        """
        if (
            not public.wrong
            and len({mismatch.case for mismatch in hidden.wrong}) <= len(self.cases) / 2
        ):
            return Slips(1, frozenset(self.exercise.clauses))  # one that only rare inputs show
        claimed = explanation.slips(public)
        mistakes = [m.facts + self._facts_of_mistake(m.id) for m in explanation.mistakes]
        catalogued = slips_among(public + hidden, mistakes)
        if not explanation.repaired and any(
            map(public.wrong_in, claimed.clauses - catalogued.clauses)
        ):
            # The same slip in another style may show differently here, say in where it crashes.
            explanation = self.self_check.diagnostician.investigate(public, runner)
        if explanation.repaired:
            task = ObserveRepaired(self.name, self.probe, explanation.repaired, self.cases)
            if (seen := task.run(runner)) and not self._compared(seen).wrong:
                return explanation.slips(public)
        return catalogued
