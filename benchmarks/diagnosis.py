"""How many wrong answers that the catalogue's author never saw get a diagnosis, and what credit.

python benchmarks/diagnosis.py [--show] [--sandbox] [SET ...]     (in the course's folder)

With --sandbox, each answer is also graded as a submission is, and held against its self-check.
Whether a diagnosis is true has to be read: --show prints each beside its code.
"""

import argparse
import time
import tomllib
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from course_lib.checks.finding.answers import grade_notebook
from course_lib.checks.finding.notebook_file import Cell
from course_lib.checks.judging.results import Result
from grader.authoring.labs import lab_ids, load_lab
from grader.course import open_course
from grader.grading.autograder import hidden_test
from grader.grading.hidden import HiddenTest
from grader.sandbox.pool import Sandbox, SandboxPool

SETS = Path(__file__).with_name("unseen_answers")
IMPORTS = "import math\nimport torch\nimport torch.nn.functional as F\nfrom torch import nn"
# These say when an answer goes wrong, but not what is wrong with it.
VAGUE = ("only:", "confuses:")
NEAR = 0.1  # to the range of shares that the answer's writer calls fair


def in_sandbox(test: HiddenTest, code: str, sandbox: Sandbox) -> Result:
    cells = [Cell("code", source, "", None) for source in (IMPORTS, code)]
    return grade_notebook(cells, [test], sandbox.run)[test.name]


def means(test: HiddenTest, result: Result) -> str:
    if not result.mistakes:
        return "no diagnosis"
    if all(id.startswith(VAGUE) for id in result.mistakes):
        return "diagnosed: narrowed down only"
    if any(id.startswith("slip:") for id in result.mistakes):
        return "diagnosed: located by a repair"
    if result.mistakes.keys() & test.key.catalogue.wrong.keys():
        return "diagnosed: in the catalogue"
    return "diagnosed: from its errors and values"


def measure(name: str, tests: dict[str, HiddenTest], pool: SandboxPool | None, show: bool) -> None:
    files = sorted((SETS / name).glob("*.toml"))
    answers = [
        answer for path in files for answer in tomllib.loads(path.read_text("utf-8"))["answer"]
    ]
    tally, seconds = Counter[str](), dict[str, list[float]]()
    for number, answer in enumerate(answers):
        test, code = tests[answer["exercise"]], answer["code"]
        start = time.process_time()
        graded = test.grade(test.key.runner(code))
        spent = time.process_time() - start
        if pool:
            checked = test.self_check.grade(test.key.runner(code))
            graded = pool.submit(partial(in_sandbox, test, code)).result()
            tally["check and grader differ in diagnosis"] += checked.mistakes != graded.mistakes
            tally["check and grader differ in mark"] += checked.share != graded.share
        if "slip" not in answer:
            tally.update({"right answers": 1, "right answers with full marks": graded.passed})
        elif graded.passed:
            tally.update(["wrong answers", "wrong answers with full marks"])
        else:
            tally.update(["wrong answers", means(test, graded)])
            tally["credit: none"] += graded.share == 0
            if "fair_share" in answer:
                low, high = answer["fair_share"]
                gap = round(max(low - graded.share, graded.share - high), 9)
                tally.update(
                    {"credit: fair": gap <= 0, f"credit: within {NEAR} of fair": gap <= NEAR}
                )
            seconds.setdefault("train" if test.name == "train" else "others", []).append(spent)
        if show and ("slip" in answer or not graded.passed):
            print(
                f"# {number}: {answer.get('slip', 'right')} ({graded.share:.2f})\n{code.rstrip()}"
            )
            print(*(f"  > {text}" for text in graded.mistakes.values()), sep="\n")
    print(f"{name}:", *(f"  {what}: {count}" for what, count in sorted(tally.items())), sep="\n")
    for group, times in seconds.items():
        mean = sum(times) / len(times)
        print(
            f"  a wrong answer, {group}: mean {mean:.2f}, most {max(times):.2f} s of processor time"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=sorted(path.name for path in SETS.glob("*/")))
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--sandbox", action="store_true")
    args = parser.parse_args()
    course = open_course()
    labs = [load_lab(course.directory, id) for id in lab_ids(course.directory)]
    hidden_tests = {name: hidden_test(lab, name) for lab in labs for name in lab.answers}
    with SandboxPool(1, [course.root]) if args.sandbox else nullcontext() as sandboxes:
        for each in args.sets:
            measure(each, hidden_tests, sandboxes, args.show)
