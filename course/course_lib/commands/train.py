"""`lmcourse train`"""

import argparse
import hashlib
import math
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from course_lib import processes
from course_lib.data.characters import Tokenizer
from course_lib.data.corpus import BUILT_IN, DOWNLOADED, load_tokens
from course_lib.errors import CourseError
from course_lib.training.learner import Diverged
from course_lib.training.long_runs.devices import (
    choose_device,
    compiling_pays,
    precision_on,
    require_memory,
)
from course_lib.training.long_runs.folder import RunFolder, Start
from course_lib.training.long_runs.run import Run, hold_out
from course_lib.training.long_runs.settings import (
    FITTED,
    FREE_ON_RESUME,
    LOWEST_RHO,
    PRESETS,
    Settings,
    fitted_to_text,
)
from course_lib.training.memory import reuse_freed_memory

Values = dict[str, Any]  # settings, by name

FLAGS = {
    "tokenizer": "GPT-2's byte pairs, or one token per character",
    "steps": "optimizer updates; without it, a short text gets fewer, and a schedule to match",
    "batch": "windows per step, over all devices together",
    "lr": "peak learning rate",
    "warmup_steps": "steps to reach the peak learning rate",
    "weight_decay": "AdamW's decay, on all weights",
    "grad_clip": "largest gradient norm",
    "seed": "seeds the weights and the batches",
    "precision": "auto takes bf16 where the hardware has it",
    "rho": "share of choices meant for real experts; 1 means no null slots",
    "top_k": "choices per token",
    "n_experts": "routed experts per layer",
    "balance_weight": "weight of the balance loss",
    "z_weight": "weight of the z-loss",
    "budget_rate": "gain of the threshold that holds the null share at 1 - rho; try 0.5",
    "width": "channels per token",
    "n_heads": "attention heads",
    "n_layers": "blocks",
    "context": "tokens per window",
    "expert_hidden": "hidden size of a routed expert",
    "shared_hidden": "hidden size of the shared expert",
    "eval_interval": "steps between held-out perplexities and samples",
    "log_interval": "steps between reports",
    "save_interval": "steps between numbered checkpoints",
    "gen_tokens": "length of the periodic sample",
    "eval_tokens": "most tokens to hold out; never more than a tenth of the text",
}
CHOICES = {"tokenizer": ["gpt2", "char"], "precision": ["auto", "fp32", "bf16"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="small takes under two minutes")
    parser.add_argument("--output_dir", type=Path, help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="continue it, or the newest run")
    parser.add_argument("--device", choices=["auto", "cuda", "mps", "cpu"], default="auto")
    parser.add_argument(
        "--dataset",
        nargs="+",
        action="extend",
        help=f"UTF-8 text files, folders of them, '{DOWNLOADED}' for Tiny Shakespeare, "
        f"or '{BUILT_IN}', which is the default",
    )
    defaults = Settings.from_values({}).values()
    for name, meaning in FLAGS.items():
        parser.add_argument(
            f"--{name}",
            type=type(defaults[name]),
            choices=CHOICES.get(name),
            help=f"{meaning} (default: {defaults[name]})",
        )


def run(args: argparse.Namespace) -> int:
    reuse_freed_memory()
    device = choose_device(args.device)
    with ExitStack() as cleanup:
        if dist.is_torchelastic_launched():
            if device.type == "cuda":
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            cleanup.callback(dist.destroy_process_group)
        return _train(_prepare(args, device, cleanup))


def _prepare(args: argparse.Namespace, device: torch.device, cleanup: ExitStack) -> Run:
    """Make every check that can refuse the run, and only then touch its folder."""
    flags = {name: value for name in FLAGS if (value := getattr(args, name)) is not None}
    if args.dataset:
        flags["dataset"] = tuple(
            name if name in (BUILT_IN, DOWNLOADED) else str(Path(name).absolute())
            for name in args.dataset
        )
    preset = PRESETS[args.preset or "default"]
    if args.resume:
        folder = RunFolder(args.output_dir) if args.output_dir else RunFolder.newest()
        settings, tokens, tokenizer = _resumed_run(folder, preset, flags)
    else:
        folder = RunFolder(args.output_dir) if args.output_dir else RunFolder.unused()
        folder.require_unused()
        settings, tokens, tokenizer = _new_run(preset, flags)
        require_memory(settings, device)
    training = Run(settings, folder, tokens, tokenizer, device)
    processes.meet()  # every process has now seen the folder unused
    if training.leads:
        cleanup.callback(folder.lock().release)
        if not args.resume:
            folder.require_unused()  # another run may have taken it while the text was read
        folder.write_start(Start(settings.values(), _digest(tokens)))
    training.restore()
    processes.meet()  # or the leader could replace a checkpoint that another has yet to read
    return training


def _new_run(preset: Values, flags: Values) -> tuple[Settings, Tensor, Tokenizer]:
    settings = Settings.from_values(preset | flags)
    if (rho := settings.model.rho) < LOWEST_RHO:
        raise CourseError(f"--rho {rho} leaves the experts no work. The lowest is {LOWEST_RHO}.")
    tokens, tokenizer = load_tokens(settings.options.dataset, settings.options.tokenizer)
    derived: Values = {"vocab_size": tokenizer.vocab_size}
    if settings.recipe.budget_rate:  # a learnt null logit would be trained against the controller
        derived["router"] = "threshold"
    if settings.model.top_k == 1:  # a lone gate would always be 1, and give the router no gradient
        derived["renormalise"] = False
    if "steps" not in flags:
        derived |= fitted_to_text(settings, len(hold_out(tokens, settings.options)[0]))
    return Settings.from_values(preset | derived | flags), tokens, tokenizer


def _resumed_run(
    folder: RunFolder, preset: Values, flags: Values
) -> tuple[Settings, Tensor, Tokenizer]:
    start = folder.read_start()
    saved = Settings.from_values(start.settings).values()
    asked = {name: value for name, value in preset.items() if name not in FITTED} | flags
    for name, value in asked.items():
        if value != saved[name] and name not in FREE_ON_RESUME:
            raise CourseError(f"This run has --{name} {saved[name]}, which --resume cannot change.")
    settings = Settings.from_values(saved | asked)
    tokens, tokenizer = load_tokens(settings.options.dataset, settings.options.tokenizer)
    if _digest(tokens) != start.tokens:
        named = ", ".join(settings.options.dataset)
        raise CourseError(f"{named} is not the text that this run began on.")
    return settings, tokens, tokenizer


def _digest(tokens: Tensor) -> str:
    return hashlib.sha256(tokens.numpy().data).hexdigest()


def _plan(training: Run) -> str:
    settings, model, recipe = training.settings, training.settings.model, training.settings.recipe
    size = sum(weight.numel() for weight in training.learner.model.parameters())
    passes = recipe.steps * recipe.batch * model.context / len(training.tokens)
    precision = precision_on(training.device, settings.options.precision)
    return (
        f"{size:,} parameters; top {model.top_k} of {model.n_experts} experts, rho {model.rho:g}, "
        f"the {model.router} router\n"
        f"{len(training.tokens):,} tokens to train on, {len(training.held_out):,} held out\n"
        f"{recipe.steps:,} steps make {passes:,.{1 if passes >= 1 else 3}f} passes over them; "
        f"the learning rate peaks at {recipe.lr:g}, at step {recipe.warmup_steps}\n"
        f"{processes.count()} x {training.device.type} in {precision}; "
        f"writing to {training.folder.path}\n"
    )


def _train(training: Run) -> int:
    folder, learner = training.folder, training.learner
    say = partial(print, flush=True) if training.leads else lambda _: None
    say(_plan(training))
    if compiling_pays(training.device, training.settings.recipe.steps - len(training.telemetry)):
        say("Compiling the step first, which takes about a minute.\n")
        learner.compile()
    try:
        finished = training.train()
    except Diverged as error:
        if training.leads and training.telemetry:
            folder.write_telemetry(training.telemetry)
        raise CourseError(f"{error} {_kept(folder)} Try a new run with a lower --lr.") from error
    except OSError as error:
        raise CourseError(
            f"Could not write to {folder.path}: {error.strerror}. {_kept(folder)} "
            f"Once that is put right: lmcourse train --resume --output_dir {folder.path}"
        ) from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        raise CourseError(f"Out of memory. {_kept(folder)} Try a lower --batch.") from error
    if not finished:
        say(f"Stopped and saved. To go on: lmcourse train --resume --output_dir {folder.path}")
        return 130
    if math.isfinite(training.best_loss):
        perplexity = math.exp(training.best_loss)
        say(f"The best held-out perplexity was {perplexity:.2f}, at step {training.best_step}.")
    say(f"Finished. Next: lmcourse sample {folder.path}, or lmcourse plot {folder.path}")
    return 0


def _kept(folder: RunFolder) -> str:
    found = folder.furthest_checkpoint()
    return f"The last good checkpoint is {found[0]}." if found else "No checkpoint can be resumed."
