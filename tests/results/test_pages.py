"""Formgrader, the feedback, the report and the marking page show the work, and one mark for it."""

import contextlib
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from grader.commands import main
from live_server import serving
from marking_page import Marker
from old_course import unpack_old_course
from rich_notebook import HOSTILE, LAB, QUESTIONS, rich_files
from support import LABS, gradebook, mark_by_hand, run, solved, submit, wrong

NAME = "null_copies"
POINTS = LABS[LAB].points[NAME]
PICTURES = {101, 102, 103, 104, 105}
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def course(shared_course):
    for lab in LABS.keys() - {LAB}:
        shutil.rmtree(shared_course / "source" / lab)
    for student in ("rich", "twin"):
        for name, content in rich_files().items():
            submit(shared_course, student, LAB, content, name)
    for student in ("slip", "pardoned"):
        code = wrong(NAME, "truncated") + f"  # {student} {HOSTILE}"
        submit(shared_course, student, LAB, solved(LAB, **{NAME: code}))
    for student in ("unreadable", "by-hand"):
        submit(shared_course, student, LAB, b"%PDF")
    with contextlib.chdir(shared_course):
        assert main(["grade", LAB]) == 0
        mark_by_hand(shared_course, "pardoned", LAB, **{f"test_{NAME}": POINTS})
        mark_by_hand(shared_course, "by-hand", LAB, **LABS[LAB].max_scores)
        assert main(["report", LAB]) == main(["mark", LAB]) == 0
    run("nbgrader", "generate_feedback", LAB, cwd=shared_course)
    return shared_course


@pytest.fixture
def page(browser):
    """It fails the test if anything is fetched from elsewhere, or if a student's script runs."""
    page, fetched = browser.new_page(viewport=PHONE), []

    def refuse(route):
        fetched.append(route.request.url)
        route.abort()

    page.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, refuse)
    yield page
    assert not fetched and page.title() != "ran"
    page.close()


def open_feedback(page, course, student):
    page.goto((course / "feedback" / student / LAB / f"{LAB}.html").as_uri())
    return page.inner_text("body")


def widths(page):
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    return set(page.evaluate("[...document.images].map(image => image.naturalWidth)"))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def assert_shows_the_work(page):
    assert widths(page) >= PICTURES
    answer = page.locator(".shown", has_text="changes nothing")
    assert answer.locator("strong").inner_text() == "copies"
    assert answer.locator("td").all_inner_texts() == ["both", "0.42"]
    assert answer.locator("mfrac").count() == 1 and "x<y" in answer.inner_text()
    text = page.inner_text("body")
    for shown in ("def my_helper", "from my edit", "my table", "last line <b>", "KeyError: 'oops'"):
        assert shown in text
    for said in ("characters are cut", "<script> is not shown", "not shown: http://remote"):
        assert said in text
    assert "\\frac" not in text and "[31m" not in text
    harmful = "script, iframe, link, style, [onerror], [id], .score, [href^=java], [style*=fixed]"
    assert not page.locator(".shown").locator(harmful).count()


def test_the_feedback_shows_the_work(course, page):
    text = open_feedback(page, course, "rich")
    assert_shows_the_work(page)
    assert "feedback for rich" in text and "not your final mark" in text and fits(page)
    contents = page.locator("nav a").all_inner_texts()
    assert contents == [*LABS[LAB].answers, *(f"Question {n + 1}" for n in range(len(QUESTIONS)))]


def test_formgrader_shows_the_work_and_takes_a_mark(course, page):
    with gradebook(course) as book:
        submission = book.find_submission_notebook(LAB, LAB, "twin").id
    with serving(["jupyter-lab", "--allow-root"], course) as address:
        page.goto(f"{address}/login?token=test&next=/api", timeout=120_000)
        page.goto(f"{address}/formgrader/manage_submissions/{LAB}", timeout=120_000)
        expect(page.locator("#main-table")).to_contain_text("pardoned", timeout=60_000)
        assert "None, None" not in page.inner_text("body")
        page.goto(f"{address}/formgrader/submissions/{submission}/", timeout=120_000)
        assert_shows_the_work(page)
        expect(page.locator(f"input#test_{NAME}")).to_have_attribute("placeholder", f"{POINTS:g}")
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.fill(f"input#{QUESTIONS[0]}", "1.5")
            page.keyboard.press("Tab")
    with gradebook(course) as book:
        assert book.find_grade(QUESTIONS[0], LAB, LAB, "twin").score == 1.5


def test_the_marking_page_shows_the_work(course, browser):
    marker = Marker(browser, course / "marking" / f"{LAB}.html", viewport=PHONE)
    assert widths(marker.page) >= PICTURES and marker.page.locator("#answer mfrac").count()
    assert fits(marker.page) and marker.page.title() != "ran"
    marker.context.close()


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize(
    "path",
    [
        *(f"feedback/{student}/{LAB}/{LAB}.html" for student in ("rich", "slip", "unreadable")),
        f"{LAB}-report.html",
        f"marking/{LAB}.html",
    ],
)
def test_axe_finds_no_serious_barrier(course, page, path, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto((course / path).as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []


def test_a_mark_that_a_person_changed_is_the_only_one_shown(course, page):
    text = open_feedback(page, course, "pardoned")
    assert page.inner_text(f"#{NAME} h2").split()[1:] == [f"{POINTS:g}", "of", f"{POINTS:g}"]
    assert page.locator(f"#{NAME}").inner_text().count(f" of {POINTS:g}") == 1
    assert "changed by the marker" in text
    assert "changed by the marker" not in open_feedback(page, course, "slip")


def test_an_unreadable_file_asks_to_be_handed_in_again_until_it_is_marked(course, page):
    assert "hand in again" in open_feedback(page, course, "unreadable")
    text, total = open_feedback(page, course, "by-hand"), LABS[LAB].max_total
    assert "hand in again" not in text and f"{total:g} of {total:g}" in text


def test_the_report_counts_the_marks_that_stand(course, page):
    page.goto((course / f"{LAB}-report.html").as_uri())
    row = page.locator(".wide tr", has_text=NAME).inner_text()
    assert "80%" in row and "1 changed by the marker" in row
    assert page.locator("td details").all_text_contents() == ["whoslip"]
    assert (
        "The whole notebook is identical"
        in page.locator(".case", has_text="rich, twin").inner_text()
    )
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert fits(page)


def test_work_that_the_first_release_graded_gets_feedback_and_can_be_marked(
    tmp_path, page, in_process, monkeypatch
):
    monkeypatch.chdir(unpack_old_course(tmp_path))
    assert "Wrote" in in_process(main, "mark", LAB) and "Wrote" in in_process(main, "report", LAB)
    run("nbgrader", "generate_feedback", LAB, "--student", "101", cwd=tmp_path)
    text = open_feedback(page, tmp_path, "101")
    assert f"{NAME} passes." in text and "of 2 points." not in text
    assert page.locator("math").count() and "$$" not in text
