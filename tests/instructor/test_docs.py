"""The docs' links lead somewhere, in the repository and in a course's folder."""

import re
import shutil

import pytest
from markdown_it import MarkdownIt

from course_lib.files import write_atomically
from grader.authoring.distribution import course_files
from support import ROOT


def links(page):
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        for part in block.children or []:
            target = part.attrs.get("href") or part.attrs.get("src")
            if target and "://" not in target:
                yield target


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("where", ["repository", "course"])
def test_every_link_leads_to_a_file_and_a_heading(where, tmp_path):
    for name, content in course_files().items():
        write_atomically(tmp_path / name, content)
    shutil.copytree(ROOT / "release", tmp_path / "release", dirs_exist_ok=True)  # as the build does
    root = ROOT if where == "repository" else tmp_path
    pages = [*root.glob("*.md"), *root.glob("[!.]*/*.md")]
    assert len(pages) > 10
    for page in pages:
        for link in links(page):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {link}"
