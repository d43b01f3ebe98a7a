"""From a key press on the marking page to the next answer with its plots, under Chromium.

PYTHONPATH=tests python benchmarks/marking.py WORKED.ipynb [--students 200 2000]

WORKED.ipynb is a lab's solution, run and saved. Each student gets a copy with other pictures.
One is graded, and the rest are given its marks: only the page is measured.
"""

import argparse
import base64
import contextlib
import io
import json
import re
import shutil
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from grader.authoring.labs import load_lab, read_notebook
from grader.authoring.rubrics import load_questions
from grader.commands import main
from grader.course import open_course
from grader.results.marking.page import MarkingPages, shares
from grader.results.marks import LabMarks
from grader.store.rubric_marks import RubricMarks
from grader.store.store import open_store
from marking_page import Marker

MOVES = 100
PNG = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/=]+")  # in base64; a reader ignores what follows its end
STOPWATCH = """() => {
    window.shown = new Promise(report => addEventListener('keydown', async key => {
        await Promise.all([...document.querySelectorAll("main img")].map(each => each.decode()));
        requestAnimationFrame(() => setTimeout(() => report(performance.now() - key.timeStamp)));
    }, {once: true}));
}"""


def hand_in(worked: dict, folder: Path, number: int) -> None:
    def own(picture: re.Match[str]) -> str:
        return base64.b64encode(base64.b64decode(picture[0]) + b"%d" % number).decode()

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "worked.ipynb").write_text(PNG.sub(own, json.dumps(worked)))


def first_page(worked: dict, lab_id: str, size: int) -> tuple[Path, str]:
    course = open_course()
    lab = load_lab(course.directory, lab_id)
    questions = load_questions(course.directory, lab)
    with open_store(course) as store:
        graded = LabMarks(store, lab).of("first")
        marks = [replace(graded, student=str(n), folder=Path(f"work/{n}")) for n in range(size)]
        share, *others = shares(list(questions), [mark.student for mark in marks], [""])
        for student in share.answers:
            hand_in(worked, Path("work", student), int(student))
        rubric_marks, start = RubricMarks(store.ledger(lab.id)), time.monotonic()
        page = MarkingPages(lab, lab.id, questions, marks, rubric_marks).page(share, lambda: None)
    (path := Path(f"{size}.html").resolve()).write_text(page, encoding="utf-8")
    made = f"written in {time.monotonic() - start:.0f} s"
    return path, f"{1 + len(others)} page(s) of {len(page) / 1e6:.0f} MB, each {made}"


def timings(browser: Browser, path: Path) -> str:
    start = time.monotonic()
    marker = Marker(browser, path, viewport={"width": 1440, "height": 900})
    opened, times = time.monotonic() - start, []
    for _ in range(MOVES):
        marker.press("1")
        marker.page.evaluate(STOPWATCH)
        marker.press("Enter")
        times.append(marker.page.evaluate("window.shown"))
    marker.context.close()
    moving = f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
    return f"opens in {opened:.1f} s; to the next answer: {moving}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worked", type=Path)
    parser.add_argument("--lab", default="lab4")
    parser.add_argument("--students", nargs="+", type=int, default=[200, 2000])
    args = parser.parse_args()
    worked = read_notebook(args.worked)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for name in (f"source/{args.lab}", "exercises"):
            shutil.copytree(name, Path(folder, name))
        shutil.copy("nbgrader_config.py", folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with contextlib.chdir(folder):
            hand_in(worked, Path("submitted", "first", args.lab), 0)
            with contextlib.redirect_stdout(io.StringIO()):
                assert main(["build"]) == main(["grade", args.lab]) == 0
            for size in args.students:
                path, facts = first_page(worked, args.lab, size)
                print(f"{size} students: {facts}; {timings(browser, path)}", flush=True)
