"""Getting nbgrader's commands and buttons to come through our code."""

import glob
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from logging import Logger
from pathlib import Path
from types import SimpleNamespace, TracebackType
from typing import Any

import nbgrader.api
from nbconvert.exporters import Exporter
from nbgrader import utils
from nbgrader.apps import api
from nbgrader.converters import BaseConverter, NbGraderException, base
from nbgrader.exchange import ExchangeError, ExchangeFactory
from nbgrader.preprocessors import AssignLatePenalties
from traitlets.config import Config

from course_lib.errors import CourseError
from grader.course import Course

_PYTHONS_EXCEPTHOOK = sys.excepthook
OUR_COURSES: set[str] = set()  # by their folders. One server may have other courses too


def is_ours(step: Any) -> bool:
    return step.coursedir.root in OUR_COURSES


def wrap(owner: type, method: str, wrapper: Callable[..., Any]) -> None:
    """Calls go to `wrapper(stock, self, ...)`. Loading the config again wraps nothing twice."""
    stock = getattr(getattr(owner, method), "stock", getattr(owner, method))

    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(stock, *arguments, **options)

    wrapped.stock = stock  # type: ignore[attr-defined]
    setattr(owner, method, wrapped)


def guard_exchange(command: str, guard: Callable[[Any, Callable[[], None]], None]) -> None:
    """Has any exchange call `guard(step, copy_files)` in place of copying the files itself."""

    def guarded(step: Any, copy_files: Callable[[], None]) -> None:
        with refusing(step.log, ExchangeError):
            guard(step, copy_files)

    def make(stock: Callable, *arguments: Any, **options: Any) -> Any:
        step = stock(*arguments, **options)
        if is_ours(step):
            step.copy_files = partial(guarded, step, step.copy_files)
        return step

    wrap(ExchangeFactory, command, make)


def taking_over(exporter: type[Exporter], loop: Callable[[Any], None]) -> type[Exporter]:
    """An `exporter_class` that puts `loop(converter)` in the place of the converter's own loop.

    nbgrader's loop deletes old output first, drops renamed files and stops at a damaged one, all
    before any preprocessor runs. Its exporter is the last setting that it reads before that.
    """

    class TakingOver(exporter):  # type: ignore[valid-type,misc]
        def __init__(self, parent: BaseConverter, **kwargs: Any) -> None:
            super().__init__(parent=parent, **kwargs)

            def convert_notebooks() -> None:
                with refusing(parent.log, NbGraderException):
                    loop(parent)

            parent.convert_notebooks = convert_notebooks

    return TakingOver


def convert_with(converter: BaseConverter, pages: Mapping[Path, Callable[[], str]]) -> None:
    """Runs nbgrader's own loop, with these pages for the notebooks in these folders."""
    stock = converter.convert_single_notebook

    def convert_single_notebook(notebook: str) -> None:
        if page := pages.get(Path(notebook).parent):
            resources = converter.init_single_notebook_resources(notebook)
            converter.write_single_notebook(page(), resources | {"output_extension": ".html"})
        else:
            stock(notebook)

    converter.convert_single_notebook = convert_single_notebook
    type(converter).convert_notebooks(converter)


@contextmanager
def refusing(log: Logger, refusal: type[Exception]) -> Iterator[None]:
    """Logs a refusal, for formgrader to show, and raises it as nbgrader's own kind of error."""
    try:
        yield
    except (CourseError, OSError) as error:
        log.error("%s", error)
        raise refusal(str(error)) from None


def nothing_done(step: Any, why: str) -> None:
    """Reports that there was nothing to do. A button fails, or formgrader would show success."""
    if isinstance(step.parent, api.NbGraderAPI):
        raise CourseError(why)
    step.log.warning("%s", why)


def course_of(step: Any) -> Course:
    """The course of one of nbgrader's converters, exchange commands or formgrader handlers."""
    return Course(step.coursedir, step.config)


def show_refusals_in_one_line() -> None:
    """Prints a refusal without a traceback, in commands that we cannot hook, like `nbgrader db`."""

    def excepthook(
        kind: type[BaseException], error: BaseException, at: TracebackType | None
    ) -> None:
        if isinstance(error, CourseError):
            print(f"nbgrader: {error}", file=sys.stderr)
        else:
            _PYTHONS_EXCEPTHOOK(kind, error, at)

    sys.excepthook = excepthook


def read_due_dates_with(read_time: Callable[[str], datetime]) -> None:
    """Has nbgrader read due dates with our parser. Its own takes PST or +01:00 for UTC."""

    def parse_utc(time: datetime | str | None) -> datetime | None:
        return read_time(time) if isinstance(time, str) and ":" in time else utils.parse_utc(time)

    # Only the gradebook's view of it, as the exchange must go on reading the names that it wrote.
    nbgrader.api.utils = SimpleNamespace(**vars(utils) | {"parse_utc": parse_utc})


def take_literally(root: Path) -> None:
    """Stops nbgrader from reading the course's path as a pattern, in which [2027] is one digit."""
    if not glob.has_magic(str(root)):
        return

    def literal_glob(pattern: str, **options: Any) -> list[str]:
        escaped = pattern.replace(str(root), glob.escape(str(root)), 1)
        return glob.glob(escaped, **options)  # noqa: PTH207

    for module in (api, base, utils):
        module.glob = SimpleNamespace(glob=literal_glob)


def late_plugin(config: Config) -> Callable[[str, float, float], float]:
    """The configured plug-in, as (student, score, seconds late) -> penalty."""
    assigner = AssignLatePenalties(config=config)
    assigner.init_plugin()

    def penalty(student: str, score: float, seconds: float) -> float:
        asked = assigner.plugin_inst.late_submission_penalty(student, score, seconds)
        return min(max(asked or 0.0, 0.0), score)

    return penalty
