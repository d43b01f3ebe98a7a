"""A student at work in real JupyterLab, under headless Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from live_server import serving
from open_lab import OpenLab
from support import ANSWERS, ROOT, wrong

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    shutil.copytree(ROOT / "release", folder / "release")
    with serving(["lmcourse", "lab", "--"], folder) as address:
        yield address


def moves_its_picture(lab, cell):
    picture, handle = cell.locator("img:visible"), cell.locator(".noUi-handle")
    expect(picture).to_be_visible()
    pictures = [picture.screenshot()]
    for _ in range(2):
        address = picture.get_attribute("src")
        handle.press("ArrowRight")
        expect(picture).not_to_have_attribute("src", address)
        pictures.append(picture.screenshot())
    return len(set(pictures)) == 3


def test_a_self_check_goes_from_failing_to_passing_and_rho_moves(browser, address):
    lab = OpenLab(browser, address, "lab4")
    lab.run("import math")
    lab.run("def null_copies(")
    expect(lab.run('check("null_copies")')).to_contain_text("is not written yet")
    lab.type_answer("null_copies", wrong("null_copies", "truncated"))
    expect(lab.run('check("null_copies")')).to_contain_text("Likely mistake")
    lab.type_answer("null_copies", ANSWERS["null_copies"])
    expect(lab.run('check("null_copies")')).to_contain_text("null_copies passes")

    lab.run("def my_router(")
    cell = lab.run("rho_slider(random_logits")
    expect(cell).to_contain_text("GIVEN implementation")
    assert moves_its_picture(lab, cell)

    lab.reload()
    cell = lab.go_to("rho_slider(random_logits")
    assert moves_its_picture(lab, cell)
    expect(cell.locator("img:visible")).to_have_attribute("alt", re.compile("ρ = 0.70"))

    lab.restart_kernel()
    expect(cell.locator(".noUi-handle")).to_be_hidden()
    expect(cell.locator("img:visible")).to_have_count(1)

    lab.reopen_without_its_kernel()
    cell = lab.go_to("rho_slider(random_logits")
    expect(cell.locator(".jp-RenderedHTML img")).to_have_attribute("alt", re.compile("ρ = 0.60"))
    expect(cell.locator(".jp-RenderedHTML img")).to_be_visible()
    expect(cell.get_by_text("model not found")).to_be_attached()
    expect(cell.get_by_text("model not found")).to_be_hidden()


def test_stop_leaves_no_part_of_an_experiment_to_be_shown(browser, address):
    lab = OpenLab(browser, address, "lab3")
    lab.run("import math")
    cell = lab.run("runs.train(", wait=False)
    expect(cell.locator("progress")).to_be_attached()
    lab.page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(cell).to_contain_text("stopped at step")
    expect(cell).to_contain_text("You stopped the training.")
    expect(cell).not_to_contain_text("Traceback")
    lab.wait_for_kernel()  # or it would drop the next cell as one queued behind an error
    lab.page.wait_for_timeout(1000)
    expect(lab.run("curves.compared(")).to_contain_text("This experiment did not finish")
