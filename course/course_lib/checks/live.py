"""What a lab calls: `check` after each TODO, `yours` before a demonstration, `summary` last.

They grade the cells that this kernel has run, just as the grader grades the cells of a saved file.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from pathlib import Path

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.display import display

from course_lib import colab
from course_lib.checks.finding.answers import grade_notebook, never_defined
from course_lib.checks.finding.cells import answer_is_last, has_answer, names_defined
from course_lib.checks.finding.notebook_file import Cell
from course_lib.checks.finding.own_process import OwnProcess
from course_lib.checks.judging.results import Result
from course_lib.checks.lab_checks import known_labs
from course_lib.checks.messages import panels
from course_lib.checks.saved import SavedLab, older_copy
from course_lib.checks.self_check import SelfCheck
from course_lib.errors import CourseError, StoppedByUser
from course_lib.printing import first_prints_only

NOT_RUN = "has not run in this kernel"

if not InteractiveShell.initialized():
    raise ImportError("This works in a notebook. Elsewhere, use `lmcourse check NOTEBOOK`.")
_shell, _process = InteractiveShell.instance(), OwnProcess()
_outlasted: dict[bytes, float] = {}  # so that a slow statement holds up one check, and not all


class NotRun(Result):
    """The result for an answer whose cell has not run since the kernel started."""


def check(name: str) -> None:
    """Try the notebook's function or class of this name, and say what is wrong with it."""
    with first_prints_only():
        (result,) = _results([name], echo=partial(print, end=""))
        if result.clauses and not _is_in_force(name):
            result.notes.append(f"This is about your last answer. {_displaced(name)}")
        _show(panels.as_text(result, _headline(result)), panels.as_html(result, _headline(result)))
    # A failed check must not stop Run All, but nbgrader's Validate button only sees errors.
    if not result.passed and os.environ.get("NBGRADER_EXECUTION"):
        raise AssertionError(panels.as_text(result))


def yours(
    *names: str, otherwise: str = "This runs on the GIVEN implementation"
) -> dict[str, Callable]:
    """The notebook's functions of these names if all of them pass; if not, none of them.

    Either way it says whose code the cell is about to run.
    """
    failing = [result for result in _results(names) if not result.passed]
    displaced = [name for name in names if not _is_in_force(name)]
    if waiting := [result.name for result in failing if isinstance(result, NotRun)]:
        text = f"{otherwise}, because the cell with your {waiting[0]} {NOT_RUN}."
    elif failing:
        listed, verb = ", ".join(r.name for r in failing), "does" if len(failing) == 1 else "do"
        text = f"{otherwise}, because your {listed} {verb} not pass yet."
    elif displaced:
        text = f"{otherwise}. {_displaced(displaced[0])}"
    else:
        text = f"This uses your own {', '.join(names)}."
    _show(text, panels.panel([escape(text)], panels.GREY if failing or displaced else panels.BLUE))
    return {} if failing or displaced else {name: _shell.user_ns[name] for name in names}


def summary(lab: str) -> None:
    """How each exercise stands, and what the saved file would get instead.

    An exercise whose cell has not run in this kernel stands as it does in the saved file.
    """
    labs = known_labs(Path())
    if lab not in labs:
        raise CourseError(f"There is no lab {lab!r}. The labs are: {', '.join(labs)}.")
    results, remarks = _results(labs[lab].exercises), []
    if saved := _saved(lab):
        graded = saved.results(_process.run)
        results = [graded[r.name] if isinstance(r, NotRun) else r for r in results]
        remarks = _differences(lab, results, graded) + saved.reminders()
    lines = [panels.tally(lab, results), *map(_headline, results)]
    ready = all(result.passed for result in results) and not remarks
    html = [f"<b>{escape(lines[0])}</b>", "<br>".join(map(escape, lines[1:]))]
    panel = panels.panel([*html, *map(escape, remarks)], panels.BLUE if ready else panels.GREY)
    _show("\n".join([*lines, *remarks]), panel)


def _differences(lab: str, in_kernel: list[Result], graded: dict[str, Result]) -> list[str]:
    remarks = [
        f"In the saved file, {result.name} {panels.status(graded[result.name])}."
        for result in in_kernel
        if graded[result.name].passed != result.passed
    ]
    if remarks:
        remarks.append(
            "The saved file is what gets the mark. Save the notebook and run this cell again. If "
            f"they still differ, `lmcourse check {lab}` in a terminal says why."
        )
    return remarks


def _results(names: Sequence[str], echo: Callable[[str], object] = lambda _: None) -> list[Result]:
    labs, checks = zip(*map(_self_check, names), strict=True)
    sources = [*_history(), "\n".join(f"check({name!r})" for name in names)]
    cells = [Cell("code", source, "", None) for source in sources]
    try:
        found = grade_notebook(cells, checks, partial(_process.run, echo=echo), _outlasted)
    except KeyboardInterrupt:
        raise StoppedByUser(f"You stopped the check of {', '.join(names)}.") from None
    return [
        found[name] if found[name].written else _not_in_kernel(name, _saved(lab))
        for lab, name in zip(labs, names, strict=True)
    ]


def _self_check(name: str) -> tuple[str, SelfCheck]:
    """The id of the exercise's lab, and its self-check."""
    for lab in known_labs(Path()).values():
        if name in lab.exercises:
            return lab.id, lab.self_check(name)
    raise CourseError(f"{name!r} is not an exercise. Give the function's name, in quotes.")


def _history() -> list[str]:
    """Every cell that has run in this kernel, in that order."""
    return list(_shell.history_manager.input_hist_raw) if _shell.history_manager else []


def _not_in_kernel(name: str, saved: SavedLab | None) -> Result:
    cells = saved.cells if saved else []
    if any(cell.kind == "code" and has_answer(name, cell.source) for cell in cells):
        return NotRun(name, cause="Run your answer's cell, and then this one.")
    if (result := never_defined(name, cells)).written:
        return result
    if any(name in names_defined(source) for source in _history()):
        return Result(name, written=False, cause="If you have written it, run its cell first.")
    return NotRun(name, cause="Run its cell first. It must be a Code cell, not a Markdown cell.")


def _is_in_force(name: str) -> bool:
    """Whether this name, in the kernel, still holds the answer and not a variable or the stub."""
    return callable(_shell.user_ns.get(name)) and answer_is_last(name, _history())


def _displaced(name: str) -> str:
    return (
        f"In this kernel the name {name} holds something else, such as a variable or the TODO's "
        "stub. That costs no points, but run your answer's cell again."
    )


def _headline(result: Result) -> str:
    return f"○ {result.name} {NOT_RUN}." if isinstance(result, NotRun) else panels.headline(result)


def _saved(lab: str) -> SavedLab | None:
    saved = _own_notebook(lab)
    return saved if saved and saved.lab.id == lab else None


def _own_notebook(lab: str) -> SavedLab | None:
    """This kernel's notebook as last saved, if it can be found. Jupyter tells a kernel its name."""
    path = Path(Path(os.environ.get("JPY_SESSION_NAME") or f"{lab}.ipynb").name)
    try:
        return SavedLab.read(colab.saved_notebook(lab) if colab.running() else path)
    except (OSError, CourseError):
        return None


def _explain_an_older_copy(run: ExecutionResult | None) -> None:
    """After a cell fails, tells the student if their copy of the lab is older than the library."""
    saved = _own_notebook(Path.cwd().name) if run and run.error_in_exec else None
    if saved and saved.is_older():
        advice = older_copy(saved.lab.id)
        _show(advice, panels.panel([panels.prose(advice)], panels.ORANGE))


def _show(text: str, html: str) -> None:
    display({"text/plain": text, "text/html": html}, raw=True)


_shell.events.register("post_run_cell", _explain_an_older_copy)
