"""Do null experts win lab 6's experiment, on seeds that its settings were not chosen on?

python benchmarks/null_experts.py --picture docs/images/null-experts-win.png

The settings were chosen on seeds 0 to 3. The exit status is 1 if no null arm meets every target.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from course_lib.data.pages import typed_page
from course_lib.plots.frontier import draw_frontier
from course_lib.plots.pages import add_scale, draw_map, draw_page
from course_lib.plots.style import SCREEN_DPI, Picture, panels
from course_lib.training.arms import Arm, Gain, arms_of, t_value
from course_lib.training.audit import FLOPS_ALLOWANCE
from course_lib.training.page_runs import WATCHED_TEXT, page_run, read
from course_lib.training.side_by_side import train_all

PAPER, OURS = "The paper's router: k = 4, ρ = 0.5", "Our threshold router: k = 8, ρ = 0.25"
LINE: dict[str, dict] = {f"k = {k}": {"top_k": k} for k in (2, 4, 8)}
NULLS: dict[str, dict] = {
    PAPER: {"top_k": 4, "rho": 0.5},
    OURS: {"top_k": 8, "rho": 0.25, "router": "threshold"},
}
SHARE_OF_WINS = 0.9
CHARACTER_TO_BLANK = 3


def trained(settings: dict[str, dict], seeds: range, keep: bool, **changes: Any) -> dict[str, Arm]:
    runs = {
        (name, seed): page_run(seed, **setting | changes)
        for name, setting in settings.items()
        for seed in seeds
    }
    train_all(list(runs.values()), keep)
    return arms_of(runs)


def meets_targets(name: str, arm: Arm, baseline: Arm) -> bool:
    """Prints each target, and what was measured."""
    gains = Gain.of(arm, baseline)
    wins, seeds = sum(gain > 0 for gain in gains.by_pair), len(arm.runs)
    training = max(Arm({seed: run}).flops for seed, run in arm.runs.items()) / baseline.flops - 1
    held_out = arm.mean("held_out_flops") / baseline.mean("held_out_flops") - 1
    character, blank = arm.mean("character_experts"), arm.mean("blank_experts")
    targets = {
        f"wins on {wins} of {seeds} seeds": wins >= SHARE_OF_WINS * seeds,
        f"FLOPs {training:+.1%} in training (dearest seed), {held_out:+.1%} on held-out pages": (
            max(training, held_out) <= FLOPS_ALLOWANCE
        ),
        f"{character:.2f} experts on a character, {blank:.2f} on a blank": (
            character >= CHARACTER_TO_BLANK * blank
        ),
        str(gains): gains.low > 0,
    }
    print(f"{name}, against k = 2:")
    for measured, met in targets.items():
        print(f"  {'met    ' if met else 'not met'}  {measured}")
    return all(targets.values())


def headline(line: dict[str, Arm], nulls: dict[str, Arm]) -> Picture:
    picture, (left, middle, right) = panels(3, size=(11.5, 3.7), width_ratios=[1, 1, 1.75])
    page, labels, _ = typed_page(WATCHED_TEXT)
    model = nulls[OURS].first.model
    experts, most = read(model, page[None]).experts[0], model.config.top_k
    draw_page(left, page, labels, "A page is mostly blank")
    draw_map(middle, page, labels, experts, most, "Our router learns to skip the blanks")
    add_scale(picture, [middle], most)
    draw_frontier(right, line, nulls)
    right.set_title("A lower loss for the same compute", fontsize=10.5, loc="left")
    return picture


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument("--keep", action="store_true", help="keep finished runs in .lab-runs")
    parser.add_argument("--picture", type=Path, help="write the README's picture here")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    t_value(len(seeds))  # refuses too few seeds before any training

    line, nulls = trained(LINE, seeds, args.keep), trained(NULLS, seeds, args.keep)
    for name, arm in (line | nulls).items():
        print(name, *(f"{column} {value:.5g}" for column, value in arm.figures().items()), sep="; ")
    met = [meets_targets(name, arm, line["k = 2"]) for name, arm in nulls.items()]
    if args.picture:
        args.picture.write_bytes(headline(line, nulls).png(dpi=1.6 * SCREEN_DPI))

    pair = {"k = 2": LINE["k = 2"], OURS: NULLS[OURS]}
    baseline, ours = trained(pair, seeds, args.keep, blank_share=0.0).values()
    print(f"On full pages, {OURS}, against k = 2: {Gain.of(ours, baseline)}")
    return any(met)


if __name__ == "__main__":
    sys.exit(not main())
