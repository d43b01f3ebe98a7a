"""What a run prints."""

from tqdm import tqdm

from course_lib.printing import printable
from course_lib.training.telemetry import Row

BAR_WIDTH = 30


def step_report(row: Row, steps: int, seconds: float) -> str:
    lines = [
        f"step {row['step']}/{steps}, after {tqdm.format_interval(seconds)}: "
        f"loss {row['lm_loss']:.3f}, balance {row['balance_loss']:.3f}, "
        f"z {row['z_loss']:.2f}, learning rate {row['lr']:.1e}",
        f"  {row['null_ratio']:.0%} of choices are null; "
        f"{row['zero_compute_ratio']:.0%} of tokens use no routed expert",
    ]
    busiest = max(*row["expert_counts"], 1)
    for expert, count in enumerate(row["expert_counts"]):
        bar = "#" * round(BAR_WIDTH * count / busiest)
        lines.append(f"  expert {expert:<2} {bar:<{BAR_WIDTH}} {count:.0f}")
    if "perplexity" in row:
        lines.append(f"  held-out perplexity {row['perplexity']:.2f}; a sample:")
        lines += [f"  | {line}" for line in printable(row["generated_text"]).splitlines()]
    return "\n".join(lines) + "\n"
