"""Grading time, beside that of nbgrader as it comes, in one run.

python benchmarks/grader_speed.py [--classes lab1:300]
"""

import argparse
import contextlib
import csv
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from grader.authoring.labs import load_lab
from grader.course import open_course
from grader.grading.synthetic import add_class

BIN = Path(sys.executable).parent
LAB, SMALL_CLASS, STOCK_CLASS = "lab1", 20, 2


def timed(program: str, *arguments: str | Path) -> tuple[float, float]:
    """Seconds, and the peak GB of the command and all its processes together."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        command = psutil.Popen([BIN / program, *arguments], stdout=log, stderr=log)
        while command.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired):
                command.wait(2)
        if command.returncode:
            log.seek(0)
            raise subprocess.CalledProcessError(command.returncode, program, log.read())
    return time.perf_counter() - start, peak / 1e9


def new_class(size: int, lab: str = LAB) -> None:
    for folder in ("submitted", "autograded"):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copy("empty.db", "gradebook.db")
    course = open_course()
    add_class(course, load_lab(course.directory, lab), size)


def scores() -> list[str]:
    timed("nbgrader", "export", "--assignment", LAB)
    with Path("grades.csv").open() as file:
        return [row["score"] for row in csv.DictReader(file)]


def stock(size: int) -> float:
    """nbgrader as it comes executes each whole notebook."""
    new_class(size)
    with tempfile.TemporaryDirectory() as plain:
        for folder in ("source", "submitted"):
            shutil.copytree(folder, Path(plain, folder))
        with contextlib.chdir(plain):
            Path("nbgrader_config.py").write_text("c.ExecutePreprocessor.timeout = 600\n")
            timed("nbgrader", "generate_assignment", LAB)
            return timed("nbgrader", "autograde", LAB)[0] / size


def main(args: argparse.Namespace) -> None:
    timed("lmgrader", "init", ".")
    shutil.copy("gradebook.db", "empty.db")
    new_class(SMALL_CLASS)
    each = timed("nbgrader", "autograde", LAB)[0] / SMALL_CLASS
    print(f"nbgrader autograde, {SMALL_CLASS}: {each:.2f} s each")
    expected = scores()
    timed("lmgrader", "grade", LAB, "--force")
    print(f"lmgrader grade gives the same marks: {scores() == expected}", flush=True)

    for lab, _, size in (text.partition(":") for text in args.classes):
        new_class(int(size), lab)
        seconds, gigabytes = timed("lmgrader", "grade", lab)
        figures = f"{seconds:.0f} s, peak memory {gigabytes:.2f} GB"
        print(f"lmgrader grade {lab}, {size} submissions: {figures}", flush=True)
    slow = stock(STOCK_CLASS)
    print(f"stock nbgrader, {STOCK_CLASS}: {slow:.1f} s each, {slow / each:.0f} times ours")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", nargs="*", default=["lab1:300"], metavar="LAB:SIZE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(options)
