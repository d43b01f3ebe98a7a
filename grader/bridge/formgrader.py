"""Where formgrader gets the rows of its lists, and where it saves a mark."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

from nbgrader.apps import NbGraderAPI

from grader.bridge.hooks import course_of, is_ours, wrap
from grader.course import Course

Rows = list[dict[str, Any]]
_SERVER = "nbgrader.server_extensions.formgrader"
_LISTS = (
    *("get_submission", "get_submissions", "get_notebook_submissions"),
    *("get_student_notebook_submissions", "get_student", "get_students"),
)


def correct_lists(correct: Callable[[Course, str, Rows], None]) -> None:
    """`correct` gets the rows of one assignment, or with "" those of the list of students."""

    def listing(stock: Callable, api: NbGraderAPI, *arguments: Any, **options: Any) -> Any:
        if not is_ours(api) or vars(api).get("is_listing"):  # they call each other
            return stock(api, *arguments, **options)
        api.is_listing = True
        try:
            found = stock(api, *arguments, **options)
        finally:
            api.is_listing = False
        named = inspect.signature(stock).bind(api, *arguments, **options).arguments
        rows = found if isinstance(found, list) else [*filter(None, [found])]
        correct(course_of(api), named.get("assignment_id", ""), rows)
        return found

    for name in _LISTS:
        wrap(NbGraderAPI, name, listing)


def extend_pages(on_marked: Callable[[Course, str, str], None]) -> None:
    """Adds a script that shows each status. `on_marked` gets the assignment and the student."""
    if not (handlers := sys.modules.get(f"{_SERVER}.apihandlers")):  # this is no server
        return
    script = (files("grader") / "templates" / "formgrader_lists.js").read_text("utf-8")

    def render(stock: Callable, *arguments: Any, **options: Any) -> str:
        return stock(*arguments, **options).replace("</body>", f"<script>{script}</script></body>")

    def put(finder: str, stock: Callable, handler: Any, id_: str) -> None:
        stock(handler, id_)
        if is_ours(handler):
            row = getattr(handler.gradebook, finder)(id_)
            on_marked(course_of(handler), row.assignment.name, row.student.id)

    wrap(sys.modules[f"{_SERVER}.base"].BaseHandler, "render", render)
    wrap(handlers.GradeHandler, "put", partial(put, "find_grade_by_id"))
    wrap(handlers.CommentHandler, "put", partial(put, "find_comment_by_id"))
