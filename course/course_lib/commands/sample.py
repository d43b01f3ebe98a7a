"""`lmcourse sample`"""

import argparse
import sys
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.models.cached_sampling import cached_predictions
from course_lib.models.sampling import generate
from course_lib.printing import printable
from course_lib.training.long_runs.checkpoints import read_checkpoint, trained_model
from course_lib.training.long_runs.devices import choose_device
from course_lib.training.long_runs.folder import RunFolder
from course_lib.versioned import Damaged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint",
        nargs="?",
        type=Path,
        help="a checkpoint, or a run's folder for its best one (default: the newest run)",
    )
    parser.add_argument("--prompt", help="default: how the training text begins")
    parser.add_argument("--tokens", type=int, default=300, help="how many to write")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 is greedy")
    parser.add_argument("--top_k", type=int, help="draw among the k likeliest tokens only")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=["auto", "cuda", "mps", "cpu"], default="auto")


def run(args: argparse.Namespace) -> None:
    if args.tokens < 1:
        raise CourseError(f"--tokens must be at least 1, not {args.tokens}.")
    path = args.checkpoint or RunFolder.newest().path
    found = RunFolder(path).best_checkpoint() if path.is_dir() else None
    if found:
        print(f"From {found[0]}, at step {found[1]['step']}:", file=sys.stderr)
    try:
        trained = trained_model(found[1] if found else read_checkpoint(path))
    except Damaged as error:
        raise CourseError(f"{error} Name its run's folder to take the last good one.") from error
    prompt = trained.tokenizer.encode(trained.opening if args.prompt is None else args.prompt)
    model = trained.model.to(choose_device(args.device))
    tokens = generate(
        model, prompt, args.tokens, args.temperature, args.top_k, args.seed, cached_predictions
    )
    print(printable(trained.tokenizer.decode(tokens)))
