"""Markdown as JupyterLab reads it. Maths becomes MathML, which browsers draw by themselves."""

import re
from functools import lru_cache
from html import escape
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from grader.grading.showing.sanitising import sanitised

MAX_FORMULA = 3000
_MACRO = re.compile(r"\\(def|(re)?new(command|environment))\b")  # can expand without end
_ALIGNED = re.compile(r"\{(aligned|align|eqnarray|gather|gathered)\*?\}")
# \(x\) and \[x = 1\], also with the doubled backslashes that JupyterLab asks for. \[1\] is text.
_BRACKETS = re.compile(
    rf"(\\\\?)(?:\((?P<inline>.{{1,{MAX_FORMULA}}}?)\1\)"
    rf"|\[(?![\w ,.]*\1\])(?P<display>.{{1,{MAX_FORMULA}}}?)\1\])",
    re.DOTALL,
)
_EQUATION = re.compile(r"\\(begin|end)\{equation\*?\}")


def mathml(tex: str, display: bool) -> str:
    """Converts a formula to MathML. One that cannot be converted is shown as it was typed."""
    as_typed = f"<code>{escape(tex)}</code>"
    if len(tex) > MAX_FORMULA or _MACRO.search(tex):
        return as_typed
    plain = _EQUATION.sub("", _ALIGNED.sub("{align*}", tex))
    try:
        element = convert_to_element(plain, display="block" if display else "inline")
        # Its symbols are character references already. Its `convert` would unescape a "<" too.
        return tostring(element, encoding="unicode").replace("&amp;#x", "&#x")
    except Exception:  # its errors have no common base
        return as_typed


def _dollars(tex: str, options: dict[str, Any]) -> str:
    return mathml(tex, options["display_mode"])


def _brackets(state: StateInline, silent: bool) -> bool:
    if not (found := _BRACKETS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        kind = "math_inline" if found["inline"] else "math_inline_double"
        state.push(kind, "math", 0).content = found["inline"] or found["display"]
    state.pos = found.end()
    return True


def _parser(**options: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", options)
    parser.inline.ruler.before("escape", "brackets", _brackets)
    return (
        parser.enable(["table", "strikethrough"])
        .use(dollarmath_plugin, renderer=_dollars, double_inline=True, allow_labels=False)
        .use(amsmath_plugin, renderer=lambda tex: mathml(tex, display=True))
    )


_FOR_CELLS, _FOR_REMARKS = _parser(), _parser(html=False, breaks=True)


@lru_cache(maxsize=256)  # a class's notebooks share most of their text
def unsafe_html(markdown: str) -> str:
    """Renders Markdown. The result still has to be sanitised."""
    return _FOR_CELLS.render(markdown)


@lru_cache(maxsize=256)
def remark_html(markdown: str) -> str:
    """A marker's comment or a rubric item, in which "<eos>" is a word and not a tag."""
    html = sanitised(_FOR_REMARKS.render(markdown), lambda _: None).strip()
    return html[3:-4] if html.rfind("<p>") == 0 and html.endswith("</p>") else html
