"""Gathering the site's pages, and having Sphinx turn them into HTML."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from sphinx.cmd.build import build_main

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.build import require_built
from grader.authoring.distribution import PUBLIC_GUIDES, SHIPPED, tree
from grader.authoring.labs import load_lab
from grader.course import Course
from grader.site.demonstrations import with_demonstrations
from grader.site.lab_page import lab_page

SITE = "site"
_LINK_TO_LAB = re.compile(r"\[([^\]]*)\]\(\.\./release/([^/]+)/[^)]*\.ipynb\)")


def build_site(course: Course, lab_ids: Sequence[str], say: Callable[[str], None]) -> Path:
    """Returns the front page. The earlier site stays until the new one is complete."""
    site = course.root / SITE
    if site.exists() and not (site / ".buildinfo").exists():
        raise CourseError(f"{site} was not written by `lmgrader site`. Move it away first.")
    labs = [load_lab(course.directory, lab_id) for lab_id in lab_ids]
    for lab in labs:
        require_built(course, lab.id)
    files = _guides(course.root, lab_ids)
    for lab in labs:
        files |= tree(lab.release, f"labs/{lab.id}")  # its pages may show files from beside it
        page = lab_page(with_demonstrations(lab, say))
        files |= {f"labs/{lab.id}/{name}": content for name, content in page.items()}
    menu = {
        "The course": ["syllabus", "student-guide"],
        "Labs": [f"labs/{lab_id}/index" for lab_id in lab_ids],
        "For instructors": [guide for guide in PUBLIC_GUIDES if guide not in ("index", "syllabus")],
    }
    files["index.md"] += "".join(_menu(*section) for section in menu.items()).encode()
    with tempfile.TemporaryDirectory() as scratch:
        html = _render(files, Path(scratch))
        shutil.rmtree(site, ignore_errors=True)
        shutil.move(html, site)
    return site / "index.html"


def _guides(root: Path, lab_ids: Sequence[str]) -> dict[str, bytes]:
    """Only the pages that are known to be public: an instructor may keep notes in docs/ too."""

    def on_the_site(link: re.Match[str]) -> str:
        text, lab_id = link.groups()
        return f"[{text}](labs/{lab_id}/index.md)" if lab_id in lab_ids else text

    files = {"student-guide.md": (SHIPPED / "course" / "README.md").read_bytes()}
    for docs in (SHIPPED / "docs", root / "docs"):  # the course's own pages come last, and win
        files |= tree(docs / "images", "images")
        for path in filter(Path.exists, (docs / f"{guide}.md" for guide in PUBLIC_GUIDES)):
            text = path.read_text(encoding="utf-8-sig")
            files[path.name] = _LINK_TO_LAB.sub(on_the_site, text).encode()
    return files


def _menu(title: str, pages: Iterable[str]) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", f":caption: {title}", "", *pages, "```\n"])


def _render(files: dict[str, bytes], scratch: Path) -> Path:
    source, html = scratch / "source", scratch / "html"
    for name, content in files.items():
        write_atomically(source / name, content)
    options = ["--quiet", "--conf-dir", Path(__file__).parent, "--doctree-dir", scratch / "cache"]
    if build_main([*map(str, options), str(source), str(html)]):
        raise CourseError("The site could not be built, for the reason above.")
    return html
