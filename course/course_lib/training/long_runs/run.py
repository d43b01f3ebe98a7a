"""A long run: steps, evaluation, checkpoints, and stopping cleanly when asked."""

import json
import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

import torch
from torch import Tensor
from tqdm import tqdm

from course_lib import processes
from course_lib.data.characters import CharTokenizer, Tokenizer
from course_lib.data.windows import random_windows, split
from course_lib.errors import CourseError
from course_lib.models.cached_sampling import cached_predictions
from course_lib.models.sampling import generate
from course_lib.training.evaluation import held_out_loss
from course_lib.training.learner import Diverged
from course_lib.training.long_runs.checkpoints import Checkpoint, write_checkpoint
from course_lib.training.long_runs.console import step_report
from course_lib.training.long_runs.devices import new_learner
from course_lib.training.long_runs.folder import RunFolder
from course_lib.training.long_runs.settings import RunOptions, Settings
from course_lib.training.telemetry import Figures, Row

SECONDS_BETWEEN_SAVES = 300
SECONDS_BETWEEN_TELEMETRY_WRITES = 5
STEPS_BETWEEN_GPU_READS = 50
PROMPT_TOKENS = 10
SAMPLE_TEMPERATURE = 0.8


def hold_out(tokens: Tensor, options: RunOptions) -> tuple[Tensor, Tensor]:
    """The tokens to train on, and those at the end that the perplexity is taken on."""
    return split(tokens, min(0.1, options.eval_tokens / len(tokens)))


class Run:
    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        tokens: Tensor,
        tokenizer: Tokenizer,
        device: torch.device,
    ) -> None:
        self.settings, self.folder, self.tokenizer = settings, folder, tokenizer
        recipe, context = settings.recipe, settings.model.context
        self.tokens, self.held_out = hold_out(tokens, settings.options)
        if len(self.tokens) <= context or len(self.held_out) < 2:
            raise CourseError(
                f"The text is too short: its {len(tokens)} tokens leave {len(self.tokens)} to "
                f"train on and {len(self.held_out)} to hold out, and it takes {context + 1} and 2."
            )
        if recipe.batch % processes.count():
            raise CourseError(
                f"A batch of {recipe.batch} does not divide among {processes.count()} processes."
            )
        self.device, self.learner = device, new_learner(settings, device)
        self.source = torch.Generator().manual_seed(recipe.seed)
        self.telemetry: list[Row] = []
        self.leads = processes.rank() == 0  # only one process prints and writes
        self.best_loss, self.best_step = math.inf, 0  # of checkpoint_best.pt
        self.saved_at, self.telemetry_written_at = time.monotonic(), -math.inf

    def restore(self) -> None:
        """Continue from the furthest checkpoint, if the run got as far as one."""
        if self.folder.checkpoint("best").exists() and (best := self.folder.best_checkpoint()):
            self.best_loss, self.best_step = best[1].get("val_loss", math.inf), best[1]["step"]
        if found := self.folder.furthest_checkpoint():
            path, saved = found
            self.learner.model.load_state_dict(saved["model_state_dict"])
            # Only the moments are taken: the optimizer's own options depend on the device.
            moments = {"state": saved["optimizer_state_dict"]["state"]}
            self.learner.optimizer.load_state_dict(self.learner.optimizer.state_dict() | moments)
            self.source.set_state(saved["batch_generator"])
            self.telemetry = json.loads(saved["telemetry"])
            finished = len(self.telemetry) == self.settings.recipe.steps
            if finished and self.leads and path != self.folder.checkpoint("final"):
                self.save(["final"])  # the last save was cut short, or its file is damaged

    def train(self) -> bool:
        """Trains. Returns True if it reached the last step, or False if it was asked to stop."""
        recipe, done = self.settings.recipe, len(self.telemetry)
        batches = random_windows(
            self.tokens, rows=recipe.batch, length=self.settings.model.context, source=self.source
        )
        launched: list[Figures] = []
        # `disable=None` leaves the bar out when it would go to a file.
        bar = tqdm(initial=done, total=recipe.steps, unit="step", disable=not self.leads or None)
        self.started = time.monotonic()
        with bar, _stop_requests() as stop:
            for step in range(done + 1, recipe.steps + 1):
                # Every process draws the same batch and takes its own rows of it.
                x, y = (part.chunk(processes.count())[processes.rank()] for part in next(batches))
                launched.append(self.learner.launch(step, x, y))
                asked = processes.summed(torch.tensor(int(stop.is_set())))
                stopping = bool(asked) and step < recipe.steps
                if not stopping and not self._needs_telemetry(step):
                    continue
                self.telemetry += self.learner.rows(len(self.telemetry) + 1, launched)
                bar.set_postfix(loss=f"{self.telemetry[-1]['lm_loss']:.3f}", refresh=False)
                bar.update(len(launched))
                launched.clear()
                if self.leads:
                    self._report(self.telemetry[-1])
                    self._save_if_due(step, stopping)
                if stopping:
                    return False
        return True

    def _needs_telemetry(self, step: int) -> bool:
        """Whether to read this step's telemetry now. On a GPU that means waiting, so it is rare."""
        options = self.settings.options
        intervals = [options.eval_interval, options.log_interval, options.save_interval]
        intervals.append(STEPS_BETWEEN_GPU_READS if self.device.type == "cuda" else 1)
        return step in (1, self.settings.recipe.steps) or any(step % n == 0 for n in intervals)

    def _report(self, row: Row) -> None:
        options, step, steps = self.settings.options, row["step"], self.settings.recipe.steps
        evaluated = step % options.eval_interval == 0 or step in (1, steps)
        if evaluated:
            row["val_loss"] = self._evaluate()
            row["perplexity"] = math.exp(row["val_loss"])
            row["generated_text"] = self._sample(seed=step)
        if evaluated or step % options.log_interval == 0:
            with tqdm.external_write_mode():
                print(step_report(row, steps, time.monotonic() - self.started), flush=True)
            if time.monotonic() - self.telemetry_written_at > SECONDS_BETWEEN_TELEMETRY_WRITES:
                self.folder.write_telemetry(self.telemetry)
                self.telemetry_written_at = time.monotonic()

    def _save_if_due(self, step: int, stopping: bool) -> None:
        labels: list[int | str] = []
        if step % self.settings.options.save_interval == 0:
            labels.append(step)
        if step == self.settings.recipe.steps:
            labels.append("final")
        if labels or stopping or time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES:
            self.save(labels or ["latest"])

    def save(self, labels: list[int | str]) -> None:
        """Write all that it takes to resume."""
        # The last update may have ruined the weights. They must not replace a good checkpoint.
        self._held_out_loss(self.held_out[: self.settings.model.context + 1])
        contents = self._model_checkpoint() | {
            "optimizer_state_dict": self.learner.optimizer.state_dict(),
            "batch_generator": self.source.get_state(),
            "telemetry": json.dumps(self.telemetry),
        }
        self.folder.write_telemetry(self.telemetry)
        for label in labels:
            write_checkpoint(self.folder.checkpoint(label), contents)
        if "latest" not in labels:
            self.folder.checkpoint("latest").unlink(missing_ok=True)
        if "val_loss" not in self.telemetry[-1]:
            self._evaluate()  # so that no checkpoint is better than the one called best
        self.saved_at = time.monotonic()

    def _evaluate(self) -> float:
        """The held-out loss. If it is the lowest so far, the weights are kept as the best."""
        loss = self._held_out_loss(self.held_out)
        if loss < self.best_loss:
            contents = self._model_checkpoint() | {"val_loss": loss}
            write_checkpoint(self.folder.checkpoint("best"), contents)
            self.best_loss, self.best_step = loss, len(self.telemetry)
        return loss

    def _model_checkpoint(self) -> Checkpoint:
        """All that it takes to sample."""
        characters = self.tokenizer.characters if isinstance(self.tokenizer, CharTokenizer) else []
        return {
            "step": len(self.telemetry),
            "settings": self.settings.values(),
            "characters": "".join(characters),
            "opening": self.tokenizer.decode(self.tokens[:PROMPT_TOKENS].tolist()),
            "model_state_dict": self.learner.model.state_dict(),
        }

    def _sample(self, seed: int) -> str:
        prompt, length = self.tokens[:PROMPT_TOKENS].tolist(), self.settings.options.gen_tokens
        tokens = generate(
            self.learner.model, prompt, length, SAMPLE_TEMPERATURE, None, seed, cached_predictions
        )
        return self.tokenizer.decode(tokens)

    def _held_out_loss(self, tokens: Tensor) -> float:
        nats = held_out_loss(self.learner.model, tokens, self.settings.recipe.batch)
        if not torch.tensor(nats, dtype=torch.float64).exp().isfinite():
            raise Diverged(f"After step {len(self.telemetry)} the perplexity is not finite.")
        return nats


@contextmanager
def _stop_requests() -> Iterator[Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that a step is never cut in half."""
    stop = Event()
    earlier = {
        number: signal.signal(number, lambda *_: stop.set())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
