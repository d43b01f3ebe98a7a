"""What the feedback, the report and the marking page share."""

from functools import lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from course_lib.checks.finding.notebook_file import storable
from course_lib.checks.messages.panels import prose
from grader.grading.showing.markdown import remark_html

_FORMATTER = HtmlFormatter(cssclass="code")


@lru_cache(maxsize=256)
def _python(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), _FORMATTER))


_TEMPLATES = Environment(loader=PackageLoader("grader"), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters |= {"python": _python, "points": "{:g}".format}
_TEMPLATES.filters["remark"] = lambda text: Markup(remark_html(text))
_TEMPLATES.filters["prose"] = lambda text: Markup(prose(text))
_TEMPLATES.globals["code_style"] = Markup(_FORMATTER.get_style_defs(".code"))


def render(template: str, **values: Any) -> str:
    return storable(_TEMPLATES.get_template(template).render(values))
