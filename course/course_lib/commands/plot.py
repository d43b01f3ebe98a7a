"""`lmcourse plot`"""

import argparse
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.plots.comparison import RunCurve, arms, comparison_page
from course_lib.plots.run_page import run_page
from course_lib.plots.style import Picture
from course_lib.training.long_runs.checkpoints import trained_model
from course_lib.training.long_runs.folder import RunFolder
from course_lib.training.long_runs.settings import Settings

MAP_LINES, MAP_CHARACTERS = 6, 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        help="a run's folder (default: newest), or several to compare them",
    )
    parser.add_argument("--text", help="text for one run's compute map (default: the last sample)")
    parser.add_argument(
        "--output",
        type=Path,
        help="a PNG file (default: run.png in the run's folder, or comparison.png)",
    )


def run(args: argparse.Namespace) -> None:
    folders = [RunFolder(path) for path in args.folders] or [RunFolder.newest()]
    if len(folders) == 1:
        picture, output = _one_run(folders[0], args.text), folders[0].path / "run.png"
    elif args.text is not None:
        raise CourseError("--text is for the compute map of one run. A comparison has none.")
    else:
        picture, output = _comparison(folders), Path("comparison.png")
    write_atomically(args.output or output, picture.png())
    print(f"Wrote {args.output or output}")


def _one_run(folder: RunFolder, text: str | None) -> Picture:
    if text is not None and not 0 < len(text) <= MAP_CHARACTERS:
        raise CourseError(f"--text takes 1 to {MAP_CHARACTERS} characters.")
    rows = folder.read_telemetry()
    if not (found := folder.best_checkpoint()):
        print("The run has no checkpoint yet, so there is no compute map.")
        return run_page(rows, None)
    trained = trained_model(found[1])
    samples = [row["generated_text"] for row in rows if "generated_text" in row]
    sample = samples[-1][:MAP_CHARACTERS] if samples else trained.opening
    text = text or "".join(sample.splitlines(keepends=True)[:MAP_LINES])
    return run_page(rows, (trained.model, trained.tokenizer, text))


def _comparison(folders: list[RunFolder]) -> Picture:
    runs, held_out_texts = [], set()
    for folder in folders:
        start = folder.read_start()
        settings = Settings.from_values(start.settings).values()
        runs.append(RunCurve.of(str(folder.path), settings, folder.read_telemetry()))
        held_out_texts.add((start.tokens, settings["eval_tokens"]))
    for title, group in arms(runs).items():
        print(title)
        for run in group:
            print(
                f"  {run.name} (seed {run.settings['seed']}): best held-out loss "
                f"{min(run.losses):.3f}, last {run.losses[-1]:.3f}, "
                f"{run.flops[-1] / 1e12:.4g} TFLOPs"
            )
    picture = comparison_page(runs)
    if len(held_out_texts) > 1:
        warning = (
            "These runs were scored on different held-out tokens: their losses do not compare."
        )
        picture.suptitle(warning)
        print(warning)
    return picture
