"""What is sent to a process of its own: a replay, and something to find out at its end."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any, Protocol

import torch

from course_lib.checks.finding.placeholders import Placeholder, PlaceholderUse, origin_of
from course_lib.checks.finding.replay import Announce, Plan, Replay, Step
from course_lib.checks.probing.probe_file import exercise_from
from course_lib.checks.probing.tasks import Stopped, Task


class Job(Protocol):
    def prepare(self) -> None:
        """Import what the job needs, while the course's files can still be read."""

    def __call__(self, announce: Announce) -> Any:
        """Runs the job, and returns plain JSON."""


# Runs a job in another process, and returns its result or raises Interrupted.
Supervisor = Callable[[Job], Any]


class Interrupted(Stopped):
    def __init__(self, cause: str, step: Step | None) -> None:
        super().__init__(cause)
        self.step = step  # the last one announced


@dataclass(frozen=True)
class FindAnswers:
    """Where each answer is defined, and which cells fail."""

    plan: Plan

    def prepare(self) -> None:
        pass

    def __call__(self, announce: Announce) -> dict[str, Any]:
        replay = Replay(self.plan, announce)
        replay.run()
        return {
            "defined_at": replay.defined_at,
            "failures": [(cell, *astuple(failure)) for cell, failure in replay.failures.items()],
            "not_run": replay.not_run,
        }


@dataclass(frozen=True)
class TryAnswer:
    """A task, carried out on one answer as it stands after the step `until`."""

    plan: Plan
    until: Step | None
    name: str
    probe: str
    task: Task

    def prepare(self) -> None:
        exercise_from(self.probe)

    def __call__(self, announce: Announce) -> dict[str, Any]:
        replay = Replay(self.plan, announce)
        replay.run(self.until)
        announce(None, exercise_from(self.probe).seconds)
        torch.set_num_threads(1)
        answer = replay.namespace[self.name] = replay.answers.get(self.name)
        uses = replay.placeholder_log.uses = list[PlaceholderUse]()
        if isinstance(answer, Placeholder):
            uses.append(PlaceholderUse(self.name, origin_of(answer), ""))
            replay.placeholder_log.uses = None
        result = self.task(answer, replay.namespace)  # type: ignore[arg-type]
        return {"result": result, "uses": list(map(astuple, uses))}
