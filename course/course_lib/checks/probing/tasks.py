"""What the judge may ask for: a task, carried out beside the student's function.

The judge never holds that function. It hands a task to a runner, which carries it out in
another process. So a task can be pickled, and its result is plain JSON.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from course_lib.checks.probing.exercise import Case
from course_lib.checks.probing.isolation import usual_settings
from course_lib.checks.probing.observations import (
    MAX_MESSAGE,
    Observation,
    observe,
    ran_out_of_memory,
)
from course_lib.checks.probing.plain_values import shortened
from course_lib.checks.probing.probe_file import exercise_from

Task = Callable[[Callable, dict[str, Any]], Any]  # (the function, the notebook's globals) -> JSON
Runner = Callable[[Task], Any]


class Stopped(Exception):
    """A runner got no result, through a fault of the student's code. The message says which."""


@dataclass(frozen=True)
class Observe:
    """One observation for each case."""

    probe: str  # the text of the exercise's probe.py
    cases: Sequence[Case]

    def __call__(self, function: Callable, namespace: dict[str, Any]) -> list[Observation]:
        exercise = exercise_from(self.probe)
        found: list[Observation] = []
        namespace.update(exercise.stand_ins)  # so that one bug costs points once
        with usual_settings():
            for case in self.cases:
                # Filling the memory again and again would use up the time, and be blamed on that.
                hopeless = len(found) >= 2 and all(map(ran_out_of_memory, found))
                found.append(
                    found[-1] if hopeless else observe(exercise, function, namespace, case)
                )
        return found

    def run(self, runner: Runner) -> list[Observation]:
        return checked_observations(runner(self), len(self.cases))


DISTURBED = "The notebook's code changed how the check itself works, so nothing could be observed."


def checked_observations(found: Any, count: int) -> list[Observation]:
    """Checks the form of what came back, since the student's code could have sent anything."""
    if not isinstance(found, list) or len(found) != count:
        raise Stopped(DISTURBED)
    return [_checked(observation) for observation in found]


def _checked(observation: Any) -> Observation:
    match observation:
        case {"error": {"type": str(), "message": str(), "line": str(), "stub": str()} as error}:
            keys = ("type", "message", "line", "stub")
            return {"error": {key: shortened(error[key], MAX_MESSAGE + 2) for key in keys}}
        case {"observed": dict(observed)}:
            return {"observed": observed}
    raise Stopped(DISTURBED)
