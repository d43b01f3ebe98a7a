"""Sphinx's settings for the site. It loads nothing from the network, and works from a folder."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

from grader.grading.showing.markdown import mathml

project = html_title = "From Tiny GPT to Null Experts"
extensions = ["myst_parser"]
myst_enable_extensions = ["amsmath", "dollarmath", "html_image", "strikethrough"]
myst_dmath_double_inline = True
myst_heading_anchors = 3  # so that links to a heading are spelt as on GitHub
myst_update_mathjax = False
smartquotes = False  # or --sheet would become a dash
suppress_warnings = ["myst.header", "misc.highlighting_failure"]

html_theme = "furo"
html_static_path = ["../templates/site"]
html_css_files = ["course.css"]
html_js_files = ["accessibility.js"]
html_copy_source = html_show_copyright = html_use_index = html_scaled_image_link = False
html_show_search_summary = False  # it fetches each page, which a browser forbids in a folder
html_math_renderer = "mathml"
pygments_style, pygments_dark_style = "a11y-high-contrast-light", "a11y-high-contrast-dark"


def _write_formula(writer: HTML5Translator, node: nodes.Element) -> None:
    writer.body.append(mathml(node.astext(), display=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_write_formula, None), (_write_formula, None))
