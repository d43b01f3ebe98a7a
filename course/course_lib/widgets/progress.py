"""Training with a progress bar and a live picture. It needs no widget front end."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from typing import Any

from IPython.display import display
from torch import Tensor

from course_lib.errors import CourseError, StoppedByUser
from course_lib.models.moe import MoEModel
from course_lib.models.tiny_gpt import TinyGPT
from course_lib.plots.curves import live_losses
from course_lib.plots.style import Picture
from course_lib.printing import first_prints_only
from course_lib.training.arms import Arm, arms_of
from course_lib.training.gpt_runs import GptSettings, History, run_gpt
from course_lib.training.recipe import Recipe
from course_lib.training.side_by_side import train_all
from course_lib.training.small_runs import SmallRun, TextTask

SECONDS_BETWEEN_DRAWS = 2.5


@contextmanager
def _progress(
    title: str, total: int, done: Callable[[], int], draw: Callable
) -> Iterator[Callable]:
    """Yields a function to call often, which redraws now and then."""
    handle = display({"text/plain": f"{title}: starting"}, raw=True, display_id=True)
    update = handle.update if handle else lambda *_, **__: None
    started = drawn = time.monotonic()

    def redraw() -> None:
        nonlocal drawn
        if handle and done() and time.monotonic() - drawn > SECONDS_BETWEEN_DRAWS:
            text = f"{title}: step {done()} of {total}"
            bar = f'<progress value="{done()}" max="{total}"></progress> {escape(text)}<br>'
            update({"text/plain": text, "text/html": bar + draw().bundle()["text/html"]}, raw=True)
            drawn = time.monotonic()

    try:
        with first_prints_only():
            yield redraw
    except BaseException as error:
        update({"text/plain": f"{title}: stopped at step {done()} of {total}"}, raw=True)
        if isinstance(error, KeyboardInterrupt):
            raise StoppedByUser("You stopped the training.") from None
        raise
    update(
        {"text/plain": f"{title}: {total} steps in {time.monotonic() - started:.0f} s"}, raw=True
    )


def fit_gpt(
    title: str, model: TinyGPT, data: tuple[Tensor, Tensor], settings: GptSettings, own: dict
) -> History:
    losses: list[float] = []
    draw = lambda: live_losses([losses], settings.steps)  # noqa: E731
    with _progress(title, settings.steps, lambda: len(losses), draw) as redraw:

        def note(loss: float) -> None:
            losses.append(loss)
            redraw()

        return run_gpt(model, data, settings, note, **own)


class Experiment(Mapping[Any, SmallRun]):
    """Runs by name. They can be read only while all are trained, on the notebook's present code."""

    def __init__(self, runs: Mapping[Any, SmallRun]) -> None:
        self._runs = dict(runs)

    @property
    def arms(self) -> dict[Any, Arm]:
        """Groups runs that are named (arm, seed) into arms, to be read once they are trained."""
        return arms_of(self._runs)

    def train(
        self,
        title: str = "Training",
        keep: bool = False,
        picture: Callable[[dict], Picture] | None = None,
    ) -> None:
        """Trains every run. With `keep`, finished runs are saved, and loaded the next time."""
        runs = list(self._runs.values())
        if any(run.telemetry for run in runs):
            raise CourseError("These runs have been started before. Make new ones to train.")

        def draw() -> Picture:
            if picture:
                return picture({name: run for name, run in self._runs.items() if run.telemetry})
            losses = [[row["lm_loss"] for row in run.telemetry] for run in runs]
            return live_losses(losses, max(run.recipe.steps for run in runs))

        total = sum(run.recipe.steps for run in runs)
        with _progress(title, total, lambda: sum(len(r.telemetry) for r in runs), draw) as redraw:
            loaded = train_all(runs, keep, redraw)
        if loaded:
            print(f"{title}: {loaded} of {len(runs)} loaded from an earlier run")

    def _finished(self) -> dict[Any, SmallRun]:
        for run in self._runs.values():
            run.require_current()
        return self._runs

    def __getitem__(self, name: Any) -> SmallRun:
        return self._finished()[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._finished())

    def __len__(self) -> int:
        return len(self._runs)


def fit(
    title: str,
    model: MoEModel,
    recipe: Recipe,
    tokens: Tensor,
    held_out: Tensor | None = None,
    *,
    keep: bool = False,
) -> SmallRun:
    """An experiment of one run, on text."""
    run = SmallRun(model, recipe, TextTask(tokens, held_out))
    Experiment({title: run}).train(title, keep)
    return run
