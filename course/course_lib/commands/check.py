"""`lmcourse check`"""

import argparse
from contextlib import closing

from course_lib.checks.finding.own_process import OwnProcess
from course_lib.checks.messages import panels
from course_lib.checks.saved import SavedLab
from course_lib.own_copies import find_notebook
from course_lib.printing import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notebook", help="a lab, such as lab1, or a saved notebook")


def run(args: argparse.Namespace) -> int:
    saved = SavedLab.read(find_notebook(args.notebook))
    print(printable(f"Checking {saved.path}"), flush=True)
    with closing(OwnProcess()) as process:
        results = list(saved.results(process.run).values())
    lines = [*map(panels.as_text, results), panels.tally(saved.lab.id, results)]
    print(printable("\n".join([*lines, *saved.reminders()])))
    return 0 if all(result.passed for result in results) else 1
