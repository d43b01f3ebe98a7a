"""Lab 6's controls, and its open challenge."""

import linecache
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import ipywidgets

from course_lib.errors import CourseError
from course_lib.models.moe import Router
from course_lib.plots.frontier import frontier
from course_lib.plots.pages import maps_so_far, typed_map
from course_lib.plots.style import Picture
from course_lib.training.arms import Arm, Gain, paired
from course_lib.training.audit import audit
from course_lib.training.fingerprint import NOTEBOOK
from course_lib.training.page_runs import page_run
from course_lib.training.small_runs import SmallRun
from course_lib.widgets.progress import Experiment
from course_lib.widgets.sliders import interactive, text_box

YOURS, FAILED = "Yours", "Yours: FAILED the audit"


def page_explorer(runs: Mapping[float, SmallRun], text: str) -> None:
    """A box to type on a page, and a slider between models that were trained with each rho."""
    rhos = sorted(runs)
    layout = {"width": "480px"}
    interactive(
        lambda text, rho: typed_map(runs, rho, text),
        text=text_box("words", text, layout["width"]),
        rho=ipywidgets.SelectionSlider(
            options=[(f"{rho:g}", rho) for rho in rhos],
            value=rhos[(len(rhos) - 1) // 2],
            description="rho",
            continuous_update=False,
            layout=layout,
        ),
    )


def challenge(
    router: Router,
    line: Mapping[str, Arm],
    rivals: Mapping[str, Arm],
    seeds: Sequence[int],
    top_k: int = 8,
    rho: float = 0.25,
    **changes: Any,
) -> Picture:
    """Train `router`, audit it against the line's cheapest model, and compare it with its rivals.

    `changes` go to `page_run`.
    """
    baseline_name = min(line, key=lambda name: line[name].flops)
    baseline = line[baseline_name]
    if not seeds or not all(set(seeds) <= arm.runs.keys() for arm in {**line, **rivals}.values()):
        raise CourseError(
            f"The other arms have not all been trained with the seeds {list(seeds)}, so there is "
            "nothing to pair yours with. Use SEEDS or a part of it, and run the cells above again."
        )
    try:
        runs = Experiment(
            {(YOURS, seed): page_run(seed, top_k, rho, router, **changes) for seed in seeds}
        )
        runs.train(YOURS, keep=True, picture=maps_so_far)
    except CourseError:
        raise
    except Exception as error:
        raise CourseError(_in_brief(error)) from None

    entry = runs.arms[YOURS]
    findings = audit(entry, baseline)
    contest = paired({baseline_name: baseline, **rivals, YOURS: entry})
    best = min(contest.keys() - {YOURS}, key=lambda name: contest[name].loss)
    print(*findings, sep="\n")
    print(f"Its loss is {entry.loss:.3f}. The best rival's is {contest[best].loss:.3f}: {best}")
    if all(finding.is_kept for finding in findings):
        print(f"Against that rival: {Gain.of(entry, contest[best])}.")
        return frontier(line, {**rivals, YOURS: entry})
    print("The audit failed, so that loss does not count.")
    return frontier(line, {**rivals, FAILED: entry}, failed=[FAILED])


def _in_brief(error: Exception) -> str:
    message = f"Training stopped with {type(error).__name__}: {error}"
    own_lines = [
        linecache.getline(frame.f_code.co_filename, number).strip()
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == NOTEBOOK
    ]
    if own_lines:
        return f"{message}\nYour line: {own_lines[-1]}"
    return f"{message}\nA router is called as router(logits, bias, config), and returns a Routing."
