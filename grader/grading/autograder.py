"""From a folder of files to a result for each exercise. It knows nothing of the gradebook."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from course_lib.checks.finding.answers import grade_notebook
from course_lib.checks.finding.notebook_file import Cell
from course_lib.checks.judging.results import Result
from course_lib.checks.lab_checks import known_labs
from course_lib.checks.messages.panels import as_text
from course_lib.checks.probing.observations import says_out_of_memory
from course_lib.errors import CourseError
from grader.authoring.labs import Lab
from grader.authoring.self_checks import answer_key, check_for_grading
from grader.grading.hidden import HiddenTest
from grader.grading.submission import SubmissionReader, Work
from grader.sandbox import limits
from grader.sandbox.pool import Sandbox, SandboxPool
from grader.store.folders import secret_seed


class Autograder:
    def __init__(self, lab: Lab, pool: SandboxPool) -> None:
        """Grades the key itself, the way that a student is graded, before anyone else."""
        self.pool, self.tests = pool, {name: hidden_test(lab, name) for name in lab.answers}
        releases = lab.release.parent.glob("*/")
        labs = {id: known.exercises for at in releases for id, known in known_labs(at).items()}
        labs[lab.id] = list(lab.answers)
        self.reader = SubmissionReader(lab, labs)
        pool.require_packages()
        key = [Cell("code", answer, name, None) for name, answer in lab.answers.items()]
        in_the_sandbox = pool.submit(partial(self._grade, key))
        for test in self.tests.values():
            for style, code in list(test.key.catalogue.right.items())[:1]:
                result = test.grade(test.key.runner(code))
                _require_pass(result, f"the catalogue's right answer {style!r}")
        for result in in_the_sandbox.result().values():
            _require_pass(result, "itself, when run in the sandbox")

    def read(self, folder: Path) -> Work:
        """Reads a submission.

        Raises CourseError, with the cause, if nothing in it can be graded.
        """
        return self.reader.read(folder)

    def start(self, work: Work) -> Callable[[], dict[str, Result]]:
        """Sets a sandbox to work, and returns a function that waits for the results.

        That function raises MachineFailure if the machine, and not the work, was at fault.
        """
        return self.pool.submit(partial(self._grade, work.cells)).result

    def _grade(self, cells: list[Cell], sandbox: Sandbox) -> dict[str, Result]:
        results = grade_notebook(cells, list(self.tests.values()), sandbox.run)
        for result in results.values():
            if says_out_of_memory(result.cause):
                result.cause = limits.OUT_OF_MEMORY
        return results


def hidden_test(lab: Lab, name: str) -> HiddenTest:
    key = answer_key(lab, name)
    return HiddenTest(key, check_for_grading(lab, key), secret_seed(lab.root))


def _require_pass(result: Result, what: str) -> None:
    if not result.passed:
        raise CourseError(
            f"The answer key fails its own tests: its {result.name} disagrees with {what}.\n"
            + as_text(result)
        )
