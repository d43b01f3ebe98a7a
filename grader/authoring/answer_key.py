"""An exercise's answer and its catalogue, run in the grader's own process."""

import __future__

import ast
import hashlib
import io
import linecache
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import torch

from course_lib.checks.diagnosing.steps import steps_in
from course_lib.checks.judging.comparison import facts_of, mismatches_between, tested_facts
from course_lib.checks.judging.judge import judge
from course_lib.checks.judging.recording import Mistake, Recording
from course_lib.checks.messages.panels import as_text
from course_lib.checks.probing.distributions import DISTRIBUTION, MAX_OUTCOMES
from course_lib.checks.probing.draws import Draw
from course_lib.checks.probing.exercise import Case, Facts
from course_lib.checks.probing.observations import Observation
from course_lib.checks.probing.plain_values import to_plain
from course_lib.checks.probing.probe_file import exercise_from
from course_lib.checks.probing.tasks import Observe, Runner, Task
from course_lib.checks.self_check import SelfCheck
from course_lib.errors import CourseError
from grader.authoring.catalogue import CATALOGUE_FILE, load_catalogue
from grader.authoring.constants import constants_in
from grader.authoring.non_answers import non_answers

PROBE_FILE = "probe.py"
_ONE_AT_A_TIME = threading.RLock()  # a probe seeds the global generators


def trusted_runner(name: str, code: str, earlier: Sequence[str] = ()) -> Runner:
    """A runner for the course's own code, which runs unconfined, after the `earlier` cells."""

    def run(task: Task) -> Any:
        namespace = {"math": math, "torch": torch, "nn": torch.nn, "F": torch.nn.functional}
        namespace |= {"__name__": "__main__", "print": lambda *_, **__: None}  # type: ignore[dict-item]
        with _ONE_AT_A_TIME:
            for number, cell in enumerate([*earlier, code]):
                filename = f"<{name} {number}>"
                linecache.cache[filename] = len(cell), None, cell.splitlines(True), filename
                # Annotations stay unevaluated, so `model: TinyGPT` needs no TinyGPT.
                flags = __future__.annotations.compiler_flag
                exec(compile(cell, filename, "exec", flags), namespace)
            return task(namespace[name], namespace)  # type: ignore[arg-type]

    return run


class AnswerKey:
    def __init__(self, folder: Path, answer: str, earlier: Sequence[str] = ()) -> None:
        """`folder` is exercises/NAME, `answer` the solution cell, and `earlier` those above it."""
        self.earlier = earlier
        torch.set_num_threads(1)  # as in the sandbox; the probes' tensors are tiny
        self.name, self.answer, self.catalogue = folder.name, answer, load_catalogue(folder)
        try:
            self.probe = (folder / PROBE_FILE).read_text(encoding="utf-8-sig")
            self.exercise = exercise_from(self.probe)
            self.public_cases = self.exercise.public_cases
        except Exception as error:
            raise CourseError(f"{folder / PROBE_FILE} does not load: {error!r}") from error
        catalogue = folder / CATALOGUE_FILE
        texts = self.probe, catalogue.read_text(encoding="utf-8-sig") if catalogue.exists() else ""
        self.digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
        self.public_facts = self.expected(self.public_cases)

    def runner(self, code: str) -> Runner:
        """Runs the code as if it stood in the solution cell."""
        return trusted_runner(self.name, code, self.earlier)

    def facts(self, code: str, cases: Sequence[Case]) -> list[Facts]:
        pairs = zip(cases, self._observe(code, cases), strict=True)
        return [facts_of(self.exercise, *pair) for pair in pairs]

    def expected(self, cases: Sequence[Case]) -> list[Facts]:
        observations = self._observe(self.answer, cases)
        if error := next((seen["error"] for seen in observations if "error" in seen), None):
            raise CourseError(
                f"The answer key's {self.name} fails its own test, on inputs from exercises/"
                f"{self.name}/{PROBE_FILE}: {error['type']}: {error['message']}"
            )
        return [facts_of(self.exercise, *pair) for pair in zip(cases, observations, strict=True)]

    def _observe(self, code: str, cases: Sequence[Case]) -> list[Observation]:
        try:
            return Observe(self.probe, cases).run(self.runner(code))
        except Exception as error:
            cause = "" if error.args == (self.name,) else f" {error!r}"
            raise CourseError(
                f"This answer to the exercise {self.name} defines no function or class of that "
                f"name:{cause}\n{code}"
            ) from error

    def mistake(self, id: str, cases: Sequence[Case]) -> Mistake:
        entry = self.catalogue.wrong[id]
        return Mistake(id, entry.says, self.facts(entry.code, cases))

    def is_recorded_in(self, recording: Recording) -> bool:
        return recording.digest == self.digest and not self._differ(
            self.public_facts, recording.expected
        )

    def record(self) -> SelfCheck:
        """Refuses if the answer, the catalogue and the probe contradict each other."""
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # progress bars
            mistakes = [self.mistake(id, self.public_cases) for id in self.catalogue.wrong]
            recording = Recording(
                self.digest,
                self.public_facts,
                mistakes,
                constants_in(self.answer),
                [
                    steps_in(ast.parse(code))
                    for code in (self.answer, *self.catalogue.right.values())
                ],
            )
            check = SelfCheck(self.name, self.probe, recording)
            faults = list(self._gaps()) or [*self._blind_spots(check), *self._contradictions(check)]
        if faults:
            raise CourseError(f"In exercises/{self.name}, " + "\nAlso, ".join(faults))
        return check

    def _gaps(self) -> Iterator[str]:
        """Ways in which the probe would test less than it seems to."""
        clauses, kinds = self.exercise.clauses, {case.kind for case in self.public_cases}
        if not any(clause.core for clause in clauses):
            yield "no clause has core=True, so no answer could earn points. Mark the main one."
        for kind in sorted(kinds.difference(*(clause.kinds for clause in clauses))):
            yield f"no clause tests the cases of kind {kind!r}. Add it to a clause's `kinds`."
        for clause in clauses:
            if not kinds.intersection(clause.kinds):
                yield f"there is no case for the clause {clause.text!r}. Add one to {PROBE_FILE}."
        pairs = zip(self.public_cases, self.public_facts, strict=True)
        unseen = {
            f for case, seen in pairs for f in tested_facts(self.exercise, case) - seen.keys()
        }
        for fact in sorted(unseen):
            yield f"a clause tests the fact {fact!r}, which the probe does not find in the answer."
        if any(len(seen.get(DISTRIBUTION, ())) > MAX_OUTCOMES for seen in self.public_facts):
            yield (
                f"the answer has more than {MAX_OUTCOMES} outcomes, which would hide an error. "
                "Give it smaller inputs, or sort its results into fewer kinds with `outcomes`."
            )
        rounds = ([to_plain(c.inputs) for c in self.exercise.drawn(Draw(n))] for n in range(1, 9))
        if len(set(map(repr, rounds))) == 1:
            yield (
                "the inputs are always the same, so a table of the self-check's results would get "
                f"full marks. In {PROBE_FILE}, draw some of them: draw.floats(2, 3), "
                "draw.number(0, 1) or draw.random.choice([...])."
            )

    def _blind_spots(self, check: SelfCheck) -> Iterator[str]:
        for what, (code, advice) in non_answers(self.name, self.answer).items():
            try:
                comparison = check.compare(self.runner(code))
            except NotImplementedError:
                yield (
                    "the cell that students get would stop with NotImplementedError as soon as it "
                    "is run. Put BEGIN SOLUTION and END SOLUTION inside each function or method."
                )
                continue
            if not comparison.wrong:
                yield f"{what} would get full marks. {advice}"
                return

    def _contradictions(self, check: SelfCheck) -> Iterator[str]:
        for style, code in self.catalogue.right.items():
            if not (result := judge(self.name, check.compare(self.runner(code)))).passed:
                yield (
                    f"the answer key fails its own tests: it disagrees with the right answer "
                    f"{style!r}. Correct one of them, or delete {style!r} from {CATALOGUE_FILE}.\n"
                    + as_text(result)
                )
        mistakes = check.recording.mistakes
        for number, mistake in enumerate(mistakes):
            if not self._differ(mistake.facts, self.public_facts):
                yield (
                    f"the mistake {mistake.id!r} passes the self-check. Add a case that shows it "
                    f"to {PROBE_FILE}, or delete it from {CATALOGUE_FILE}."
                )
            for other in mistakes[:number]:
                if not self._differ(mistake.facts, other.facts):
                    yield (
                        f"the mistakes {other.id!r} and {mistake.id!r} cannot be told apart. Add "
                        f"a case on which they differ to {PROBE_FILE}, or delete one of them."
                    )

    def _differ(self, got: Sequence[Facts], expected: Sequence[Facts]) -> bool:
        return len(got) != len(expected) or any(
            mismatches_between(self.exercise, self.public_cases, got, expected)
        )
