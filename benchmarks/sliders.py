"""From a key press on a slider to its new picture, in real JupyterLab under Chromium.

PYTHONPATH=tests python benchmarks/sliders.py     (in the repository's root)
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Locator, sync_playwright

from live_server import serving
from open_lab import OpenLab

MOVES = ["ArrowRight"] * 8 + ["ArrowLeft"] * 12
# The cells to run, found by a piece of their text. The last one shows the slider.
CELLS = {
    "lab1": ["import math", "robot_text()", "def new_model", "window_floor", "history = fit_gpt("]
    + ["temperature_slider(model"],
    "lab4": ["import math", "def my_router(", "rho_slider(random_logits"],
    "lab8": ["import math", "N_EXPERTS = ", "def cut_into_experts", "def cut(", "def expert_means"]
    + ["def expert_contributions", "def calibrate_layer", "def null_rule", "def run_experts"]
    + ["class SparseMLP", "def sparse_gpt2", "budget_explorer(real"],
}
# The page's own clock leaves out the time that it takes to drive the browser.
STOPWATCH = """cell => {
    window.redrawn = new Promise(report => addEventListener('keydown', key => {
        const loaded = () => report(performance.now() - key.timeStamp);
        cell.addEventListener('load', loaded, {once: true, capture: true});
    }, {once: true, capture: true}));
}"""


def milliseconds(cell: Locator, key: str) -> float:
    cell.locator("img:visible").wait_for(timeout=120_000)
    cell.evaluate(STOPWATCH)
    cell.locator(".noUi-handle").press(key)
    return cell.page.evaluate("window.redrawn")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree("solutions", Path(folder, "release"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with serving(["lmcourse", "lab", "--"], Path(folder)) as address:
            for lab_id, texts in CELLS.items():
                lab = OpenLab(browser, address, lab_id)
                cell = [lab.run(text) for text in texts][-1]
                times = [milliseconds(cell, key) for key in MOVES]
                figures = f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
                print(f"{texts[-1].partition('(')[0]}: {figures}", flush=True)
                lab.page.close()
