"""The grader against its catalogue over many secret seeds, and against mutants of the answers.

python benchmarks/grader_accuracy.py     (in the course's folder)
"""

import argparse
import multiprocessing
from collections import Counter

from mutants import mutants

from course_lib.checks.judging.comparison import Comparison
from course_lib.checks.probing.tasks import Observe
from grader.authoring.labs import Lab, lab_ids, load_lab
from grader.authoring.self_checks import answer_key, recorded_check
from grader.course import open_course
from grader.grading.hidden import HiddenTest


def measure(lab: Lab, name: str, seeds: int) -> tuple[Counter[str], list[str]]:
    tally, notes = Counter[str](), []

    def count(what: str, good: bool, note: str) -> None:
        tally.update({what: good, f"of {what}": 1})
        notes.extend([f"{name}: {note}"] * (not good))

    key = answer_key(lab, name)
    check = recorded_check(lab, key) or key.record()
    checked = {id: check.grade(key.runner(entry.code)) for id, entry in key.catalogue.wrong.items()}
    for seed in range(seeds):
        test = HiddenTest(key, check, seed)
        for style, code in key.catalogue.right.items():
            passed = test.grade(key.runner(code)).passed
            count("right answers with full marks", passed, f"{style} fails on seed {seed}")
        for id, entry in key.catalogue.wrong.items():
            result = test.grade(key.runner(entry.code))
            count("wrong answers that lose points", not result.passed, f"{id} passes seed {seed}")
            count("and are named", list(result.mistakes) == [id], f"{id} misnamed on seed {seed}")
            alike = result.share == checked[id].share
            count("and get the self-check's mark", alike, f"{id} marked apart on seed {seed}")

    test = HiddenTest(key, check, 0)
    for code, change in mutants(key.answer).items():
        runner = key.runner(code)
        observations = Observe(key.probe, test.cases).run(runner)
        fails_hidden = Comparison.of(key.exercise, test.cases, observations, test.expected).wrong
        fails_check = check.compare(runner).wrong
        count("mutants that lose points", bool(fails_check or fails_hidden), f"survivor: {change}")
        foreseen = bool(fails_check or not fails_hidden)
        count("mutants that the self-check judges alike", foreseen, f"surprise: {change}")
    return tally, notes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", metavar="EXERCISE")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    course = open_course().directory
    jobs = [
        (lab, name, args.seeds)
        for lab in (load_lab(course, id) for id in lab_ids(course))
        for name in lab.answers
        if not args.only or name in args.only
    ]
    total = Counter[str]()
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        for tally, notes in pool.starmap(measure, jobs, chunksize=1):
            total.update(tally)
            for note in notes:
                print(note)
    for what in (key for key in total if not key.startswith("of ")):
        print(f"{what}: {total[what]} of {total[f'of {what}']}")
