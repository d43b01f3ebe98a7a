"""`lmgrader site`, on a course with a lab and a front page of the instructor's own."""

import contextlib
import html
import re
import shutil
from urllib.parse import unquote

import pytest
from axe_playwright_python.sync_playwright import Axe
from nbformat.v4 import new_code_cell, new_markdown_cell

from grader.commands import main
from grader.site import demonstrations
from secrets_of_labs import secrets_in
from support import ANSWERS, LABS, ROOT, edit_source

pytestmark = pytest.mark.slow

OWN = "warm-up"
DEMONSTRATION = """
from course_lib.plots.routing import sparsity_grids

if yours("row_means"):
    print("<b>Means</b> ```", row_means(torch.tensor([[1.0, 4.0]]), 1).item())
    display(sparsity_grids())
"""


@pytest.fixture(scope="module")
def runs():
    """Only the instructor's lab really runs. The tests of the others hold their real outputs."""
    real_run, started = demonstrations._run, []

    def run(lab, solved):
        started.append(lab.id)
        if lab.id == OWN:
            real_run(lab, solved)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demonstrations, "_run", run)
        yield started


@pytest.fixture(scope="module")
def site(shared_course, runs):
    shutil.copytree(ROOT / "docs", shared_course / "docs")
    front_page = shared_course / "docs" / "index.md"
    front_page.write_text(front_page.read_text() + "\nWe meet on Tuesdays.\n")
    (shared_course / "docs" / "private.md").write_text("# Private\n\nThe exam is on zebras.\n")
    with contextlib.chdir(shared_course):
        assert main(["new", OWN, "row_means"]) == 0
        with edit_source(shared_course, OWN) as lab:
            prose = new_markdown_cell("The mean is $\\frac{a}{b}$, said the aardvark.")
            lab.cells[-2:-2] = [prose, new_code_cell(DEMONSTRATION)]
        assert main(["build"]) == 0 and main(["site"]) == 0
    return shared_course / "site"


def text_of(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page.read_text()))


def test_it_has_every_lab_and_the_instructors_edits(site):
    assert {path.parent.name for path in site.glob("labs/*/index.html")} == {*LABS, OWN}
    assert "We meet on Tuesdays." in text_of(site / "index.html")
    page = site / "labs" / OWN / "index.html"
    assert "<b>Means</b> ``` 2.5" in text_of(page) and "raise NotImplementedError" in text_of(page)
    assert "<mfrac>" in page.read_text() and re.search(r'<img alt="[^"]{50}', page.read_text())
    assert "passes" not in text_of(page) and "This uses your own" not in text_of(page)


def test_it_holds_no_answer_no_rubric_and_no_private_page(site):
    assert secrets_in(ANSWERS["z_loss"])
    files = [path for path in site.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} <= {
        "",
        ".html",
        ".css",
        ".js",
        ".map",
        ".png",
        ".txt",
        ".inv",
    }
    for path in files:
        if path.suffix in (".html", ".js", ".txt"):
            assert not secrets_in(text_of(path)), path
            assert "zebra" not in path.read_text() and "Keep this page" not in path.read_text()


def test_every_link_and_picture_leads_somewhere(site):
    for page in site.rglob("*.html"):
        content = page.read_text()
        assert "xref myst" not in content, page  # how Sphinx marks a link that it could not follow
        for address in re.findall(r'(?:href|src)="(?!https?:)([^"#?]+)', content):
            assert (page.parent / unquote(address)).exists(), (page, address)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("path", ["index", "reference", "labs/lab2/index", f"labs/{OWN}/index"])
def test_a_page_needs_no_network_fits_a_phone_and_is_accessible(site, browser, path, scheme):
    page = browser.new_page(viewport={"width": 375, "height": 700}, color_scheme=scheme)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((site / f"{path}.html").as_uri())
    assert all(url.startswith("file:") for url in requested)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
    page.close()


def test_search_works_from_a_folder(site, browser):
    page = browser.new_page()
    page.goto((site / "index.html").as_uri())
    page.get_by_role("textbox", name="Search").fill("aardvark")
    page.keyboard.press("Enter")
    assert f"labs/{OWN}/" in page.locator("ul.search a").first.get_attribute("href")


def test_a_second_build_runs_only_what_changed_and_refuses_a_printed_answer(
    site, runs, tmp_path, monkeypatch, in_process
):
    course = shutil.copytree(site.parent, tmp_path / "course")
    monkeypatch.chdir(course)
    runs.clear()
    in_process(main, "site", "lab1", OWN)
    assert not runs and not (course / "site" / "labs" / "lab2").exists()

    with edit_source(course, OWN) as lab:
        answer = next(cell for cell in lab.cells if "BEGIN SOLUTION" in cell.source)
        answer.source = answer.source.replace(
            "### END", "assert len(x) > 0, 'it has no rows'\n    ### END"
        )
        lab.cells.append(new_code_cell("import inspect\nprint(inspect.getsource(row_means))"))
    assert "Run `lmgrader build`" in in_process(main, "site", ok=False)
    in_process(main, "build")
    assert "has another version of row_means" in in_process(main, "site", OWN, ok=False)
    assert runs == [OWN] and (course / "site" / "labs" / "lab1" / "index.html").exists()


def test_a_folder_of_the_instructors_is_not_replaced(lmgrader, course):
    (course / "site").mkdir()
    assert "Move it away" in lmgrader("site", ok=False)
