"""Formgrader's buttons, in a browser, with the real grader behind them."""

import shutil

from playwright.sync_api import expect

from grader.authoring.distribution import tree
from live_server import serving
from small_term import LAB, TEST, Attempt
from support import gradebook

PATIENCE = 180_000


def test_the_buttons_pass_the_same_guards(term, browser, tmp_path):
    inbound = tmp_path / "exchange" / "null-experts" / "inbound"
    inbound.mkdir(parents=True)
    with (term.root / "nbgrader_config.py").open("a") as config:
        config.write(f"c.Exchange.root = {str(tmp_path / 'exchange')!r}\n")

    def hand_in(day, attempt):
        folder = inbound / f"11+{LAB}+2027-02-0{day} 10:00:00.0 UTC+x"
        folder.mkdir()
        (folder / f"{LAB}.ipynb").write_bytes(term.content(attempt))
        (folder / "timestamp.txt").write_text(folder.name.split("+")[2])

    with serving(["jupyter-lab", "--allow-root"], term.root) as address:
        context = browser.new_context()
        context.set_default_timeout(PATIENCE)
        context.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page, marking = context.new_page(), context.new_page()
        page.goto(f"{address}/login?token=test&next=/api")
        errors = []
        marking.on("pageerror", lambda error: errors.append(error))

        def click(button, ok=True):
            table = f"manage_submissions/{LAB}" if button == "autograde" else "manage_assignments"
            page.goto(f"{address}/formgrader/{table}")
            page.click(f"td.{button} a")
            title = page.wait_for_selector(".modal.in .modal-title").inner_text()
            assert (title == "Success") == ok, page.inner_text(".modal-body")
            return page.inner_text(".modal-body")

        def type_mark(name, score):
            with marking.expect_response(lambda reply: reply.request.method == "PUT") as saved:
                marking.fill(f"input#{name}", "")
                marking.locator(f"input#{name}").press_sequentially(score)
                marking.keyboard.press("Tab")
            return saved.value.ok

        def open_marking():
            with gradebook(term.root) as book:
                submission = book.find_submission_notebook(LAB, LAB, "11").id
            marking.goto(f"{address}/formgrader/submissions/{submission}/")
            marking.wait_for_selector(f"input#{TEST}[placeholder]")

        click("release")
        hand_in(1, Attempt("slip"))
        click("collect")
        click("autograde")
        open_marking()
        assert type_mark("first", "1,5") and type_mark("second", "1")

        hand_in(2, Attempt("right", second="two"))
        click("collect")
        assert "second (had 1)" in click("autograde")
        assert not type_mark("second", "0.5")  # that page still shows the first answer
        assert term.total("11") is None
        open_marking()
        expect(marking.locator("input#first")).to_have_value("1.5")
        expect(marking.locator("textarea[placeholder*='after it was given 1.']")).to_be_visible()
        assert type_mark("second", "2")

        term.set_points(TEST, 10)
        source = term.root / "source" / LAB
        backup = shutil.copy(source / f"{LAB}.ipynb", source / f"{LAB}.ipynb.bak")
        released = dict(tree(term.root / "release", ""))
        assert "would be handed out" in click("assign", ok=False)
        assert dict(tree(term.root / "release", "")) == released
        backup.unlink()
        click("assign")
    assert (term.total("11"), term.rows()["11"]["max_total"]) == (13.5, "14.0")
    assert not errors


def test_every_list_shows_the_mark_that_is_exported(term, browser):
    term.lmgrader("set", "--penalty", 10)
    for student in ("11", "12", "13", "14", "15"):
        term.hand_in(student, Attempt(late=student in ("12", "15")))
        term.type_marks(student, first=2, second=1)
    term.lmgrader("set", LAB, "--student", 12, "--late", "2d")
    term.lmgrader("set", LAB, "--student", 14, "--excuse")
    term.lmgrader("import", LAB, term.download("13", Attempt(first="two")))
    term.lmgrader("feedback", LAB)
    expected = ["5 / 6", "3.8 / 6", "not graded yet", "excused", "lateness unknown"]

    with serving(["jupyter-lab", "--allow-root"], term.root) as address:
        page = browser.new_page()
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/login?token=test&next=/api")

        def cells(path, column="score"):
            page.goto(f"{address}/formgrader/{path}")
            page.wait_for_function("models.loaded", timeout=PATIENCE)
            return page.locator(f"td.{column}").all_inner_texts()

        assert cells(f"manage_submissions/{LAB}") == [*expected[:2], "", "", ""]
        statuses = ["graded", "graded, less 1.2 for lateness", *expected[2:]]
        assert cells(f"manage_submissions/{LAB}", "status") == statuses
        assert sorted(cells(f"gradebook/{LAB}/{LAB}")) == sorted(expected)
        assert cells("manage_students/12") == cells(f"manage_students/12/{LAB}") == ["3.8 / 6"]
        totals = [*expected[:2], "not final yet", "0 / 0", "not final yet"]
        assert cells("manage_students") == totals

        with gradebook(term.root) as book:
            submission = book.find_submission_notebook(LAB, LAB, "11").id
        page.goto(f"{address}/formgrader/submissions/{submission}/")
        expect(page.locator("input#first")).to_have_value("2")
        with page.expect_response(lambda reply: reply.request.method == "PUT"):
            page.fill("input#first", "1")
            page.keyboard.press("Tab")
    assert [path.parts[-3] for path in term.root.glob("feedback/*/*/*")] == ["12"]
