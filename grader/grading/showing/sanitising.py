"""The one way by which a student's HTML reaches a page: no script runs, and nothing loads."""

import re
from collections.abc import Callable
from html import escape

import nh3

_MATHML = """math maction menclose merror mfrac mi mmultiscripts mn mo mover mpadded mphantom
    mprescripts mroot mrow ms mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder
    munderover"""
_MATHML_ATTRIBUTES = """accent accentunder columnalign depth display displaystyle fence form height
    largeop linethickness lspace mathbackground mathcolor mathsize mathvariant maxsize minsize
    movablelimits notation rspace scriptlevel separator stretchy width"""
# Nothing that can move an element out of its own box, where it could pose as part of the page.
_STYLES = """background background-color border border-bottom border-collapse border-left
    border-radius border-right border-top color display flex-wrap font-family font-size font-style
    font-weight gap grid-template-columns height line-height margin margin-right max-width padding
    text-align text-decoration vertical-align white-space width"""

TAGS = nh3.ALLOWED_TAGS - {"area", "map", "nav", "header", "footer", "aside"}
TAGS |= {"font", "tfoot", *_MATHML.split()}
ATTRIBUTES = {
    **nh3.ALLOWED_ATTRIBUTES,
    **dict.fromkeys(_MATHML.split(), set(_MATHML_ATTRIBUTES.split())),
    "*": {"style", "title"},
    "details": {"open"},
    "font": {"color"},
}
MAX_LINES_UNSCROLLED = 40
_COULD_LOAD = re.compile(r"\\|(?<!rgb)(?<!rgba)(?<!hsl)(?<!repeat)\(")  # as `url(` does
_ACTIVE = re.compile(r"<(script|iframe|object|embed|video|audio|svg|canvas)\b", re.I)
_IMAGE_TAG = re.compile(r"(<img\s[^<>]*?)/?>", re.I)


def sanitised(html: str, picture: Callable[[str], str | None]) -> str:
    """Makes HTML safe.

    `picture` turns an image's address into a data URI, or None if it is absent.
    """
    notes = [
        f"An element <{tag}> is not shown." for tag in sorted(set(_ACTIVE.findall(html.lower())))
    ]

    def checked(tag: str, attribute: str, value: str) -> str | None:
        if (tag, attribute) == ("img", "src"):
            if not (found := picture(value)):
                notes.append(f"A picture is not in the submission, and not shown: {value[:200]}")
            return found
        if attribute == "href" and not value.startswith(("https://", "http://")):
            return None
        return None if attribute == "style" and _COULD_LOAD.search(value) else value

    clean = nh3.clean(
        _IMAGE_TAG.sub(r'\1 alt="A picture">', html),  # of two `alt`s, the first stands
        tags=TAGS,
        clean_content_tags={"script", "style", "svg", "iframe"},
        attributes=ATTRIBUTES,
        attribute_filter=checked,
        url_schemes={"attachment", "data", "file", "http", "https"},
        filter_style_properties=set(_STYLES.split()),
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    return clean + "".join(map(note, dict.fromkeys(notes)))


def note(text: str) -> str:
    """A remark of the grader's as HTML, set apart from the student's own text."""
    style = "background:#fff3d6;color:#1b1b1b;font-size:90%;padding:2px 8px;margin:4px 0"
    return f'<p style="{style}">{escape(text)}</p>'


def verbatim(text: str) -> str:
    style = "white-space:pre-wrap;overflow-wrap:anywhere"
    if text.count("\n") > MAX_LINES_UNSCROLLED:
        style += ";max-height:30em;overflow:auto"
        return f'<pre tabindex="0" style="{style}">{escape(text)}</pre>'
    return f'<pre style="{style}">{escape(text)}</pre>'
