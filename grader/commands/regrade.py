"""`lmgrader regrade`"""

import argparse

from grader.commands.grade import add_batch_arguments, submitters, with_progress
from grader.course import open_course
from grader.grading.batch import OnMarkChange, open_batch
from grader.grading.outcome import raise_failures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser)
    parser.add_argument(
        "--apply", action="store_true", help="move the marks; without it, only list"
    )
    parser.epilog = "Marks and comments that a person entered never move."


def run(args: argparse.Namespace) -> None:
    with open_batch(open_course(), args.lab) as batch:
        everyone = submitters(batch, args.student)
        on_change = OnMarkChange.APPLY if args.apply else OnMarkChange.LIST
        outcomes = with_progress(batch, everyone, args.jobs, on_change)
    counts = [sum(move.typed is None for move in outcome.moves) for outcome in outcomes]
    marks = sum(counts)
    where = f"in {sum(map(bool, counts))} of {len(everyone)} submissions"
    if args.apply:
        print(f"{args.lab}: marks moved: {marks}, {where}.")
    else:
        print(f"{args.lab}: marks that would move: {marks}, {where}. Nothing was changed.")
        print("To grade under today's tests, run this again with --apply.")
    raise_failures(args.lab, outcomes)
