"""`lmcourse train` beside the script that it replaces, at the default size, in one run.

python benchmarks/trainer.py --baseline PATH/train.py --text PATH/tinyshakespeare.txt
"""

import argparse
import importlib.util
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from course_lib.data.corpus import load_tokens
from course_lib.data.windows import random_windows
from course_lib.models.cached_sampling import cached_predictions
from course_lib.models.fast import FastModel, FastMoELayer
from course_lib.models.moe import ModelConfig, MoELayer
from course_lib.models.sampling import generate
from course_lib.models.static import MaskedMoELayer
from course_lib.training.evaluation import held_out_loss
from course_lib.training.long_runs.devices import new_learner, precision_on
from course_lib.training.long_runs.run import STEPS_BETWEEN_GPU_READS
from course_lib.training.long_runs.script_checkpoints import convert_weights
from course_lib.training.long_runs.settings import Settings
from course_lib.training.memory import reuse_freed_memory
from course_lib.training.recipe import Recipe
from course_lib.training.timing import median_seconds, seconds_of

CONFIG, RECIPE = ModelConfig(), Recipe()
WARM_UP = 2  # turns that are not timed
Batch = tuple[Tensor, Tensor]
Steps = Callable[[int, list[Batch]], list[float]]  # from a step's number on -> each one's loss


def baseline_model(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location("train", path)
    assert spec and spec.loader
    module = sys.modules["train"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    torch.manual_seed(0)
    return module.MoENullModel(module.Config())


def baseline_backward(model: Any, x: Tensor, y: Tensor) -> dict[str, float]:
    losses = {"lm_loss": F.cross_entropy(model(x).flatten(0, 1), y.flatten())}
    losses["balance_loss"], losses["z_loss"] = model.get_aux_losses()
    weights = 1, RECIPE.balance_weight, RECIPE.z_weight
    torch.stack(
        [w * loss for w, loss in zip(weights, losses.values(), strict=True)]
    ).sum().backward()
    return {name: loss.item() for name, loss in losses.items()}


def baseline_steps(args: argparse.Namespace) -> Steps:
    model = baseline_model(args.baseline).to(args.device)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), weight_decay=0.1)

    def step(number: int, x: Tensor, y: Tensor) -> float:
        optimizer.param_groups[0]["lr"] = RECIPE.lr_at(number)
        optimizer.zero_grad()
        losses = baseline_backward(model, x.to(args.device), y.to(args.device))
        nn.utils.clip_grad_norm_(model.parameters(), RECIPE.grad_clip)
        optimizer.step()
        return losses["lm_loss"]

    return lambda first, some: [step(number, *batch) for number, batch in enumerate(some, first)]


def our_steps(kind: str, args: argparse.Namespace, weights: dict[str, Tensor]) -> Steps:
    reuse_freed_memory()
    learner = new_learner(Settings.from_values({"precision": kind.split()[0]}), args.device)
    learner.model.load_state_dict(weights)
    if kind.endswith("compiled"):
        learner.compile()

    def steps(first: int, some: list[Batch]) -> list[float]:
        launched = [learner.launch(number, *batch) for number, batch in enumerate(some, first)]
        return [row["lm_loss"] for row in learner.rows(first, launched)]

    return steps


def batches(text: Path, rows: int = RECIPE.batch) -> Any:
    tokens, _ = load_tokens([str(text)], "gpt2")
    source = torch.Generator().manual_seed(0)
    return random_windows(tokens, rows=rows, length=CONFIG.context, source=source)


def twins(args: argparse.Namespace, precision: str = "fp32") -> tuple[Any, Any]:
    """The baseline's model, and our learner with the same weights."""
    theirs = baseline_model(args.baseline).to(args.device)
    ours = new_learner(Settings.from_values({"precision": precision}), args.device)
    ours.model.load_state_dict(convert_weights(theirs.state_dict()))
    return theirs, ours


def trainee(kind: str, args: argparse.Namespace, turns: Connection) -> None:
    """Trains whenever asked, and answers with the seconds of a step, the peak GB and the losses."""
    steps = baseline_steps(args) if kind == "baseline" else our_steps(kind, args, turns.recv())
    on_gpu, stream, done = args.device.type == "cuda", batches(args.text), 0
    turns.send("ready")
    while count := turns.recv():
        start = time.perf_counter()
        losses = steps(done + 1, list(islice(stream, count)))
        seconds, done = (time.perf_counter() - start) / count, done + count
        resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        peak = torch.cuda.max_memory_allocated() if on_gpu else resident
        turns.send((seconds, peak / 1e9, losses))


def training(args: argparse.Namespace) -> None:
    """Each kind has its own process. They take turns, so a busy spell slows them all alike."""
    on_gpu, has_bf16 = args.device.type == "cuda", precision_on(args.device) == "bf16"
    kinds = ["baseline", "fp32", "bf16", "bf16 compiled"][: (4 if on_gpu else 3) if has_bf16 else 2]
    weights = convert_weights(baseline_model(args.baseline).state_dict())
    context, pipes = multiprocessing.get_context("spawn"), {}
    for kind in kinds:
        pipes[kind], far_end = context.Pipe()
        context.Process(target=trainee, args=(kind, args, far_end)).start()
        if kind != "baseline":  # every kind starts from the same weights
            pipes[kind].send(weights)
        pipes[kind].recv()
    turns: dict[str, list] = {kind: [] for kind in kinds}
    per_turn = STEPS_BETWEEN_GPU_READS // 2 if on_gpu else 1
    for _ in range(WARM_UP + args.turns):
        for kind, pipe in pipes.items():
            pipe.send(per_turn)
            turns[kind].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(0)

    flops = step_flops(args, weights)
    seconds = {kind: statistics.median(t[0] for t in turns[kind][WARM_UP:]) for kind in kinds}
    losses = {kind: torch.tensor([t[2] for t in turns[kind]]).flatten() for kind in kinds}
    for kind in kinds:
        rate, gap = matrix_rate(kind, args.device), (losses[kind] - losses["baseline"]).abs().max()
        print(
            f"step, {kind}: {seconds[kind] * 1000:.1f} ms "
            f"({seconds['baseline'] / seconds[kind]:.2f}x), "
            f"first turn {turns[kind][0][0] * per_turn:.0f} s, "
            f"peak memory {turns[kind][-1][1]:.2f} GB, "
            f"{flops / seconds[kind] / rate:.0%} of {rate / 1e9:,.0f} GFLOP/s; "
            f"loss {losses[kind][0]:.2f} to {losses[kind][-1]:.2f}, "
            f"at most {gap:.1e} from the baseline's"
        )
    if not has_bf16:
        print("step, bf16: not measured, because this device has no bf16")


def step_flops(args: argparse.Namespace, weights: dict[str, Tensor]) -> int:
    model = FastModel(CONFIG)
    model.load_state_dict(weights)
    with FlopCounterMode(display=False) as counter:
        model.loss(*next(batches(args.text)))[0].backward()
    return counter.get_total_flops()


def matrix_rate(kind: str, device: torch.device) -> float:
    """FLOP/s in one large product."""
    side = 8192 if device.type == "cuda" else 2048
    x = torch.randn(side, side, device=device).to(torch.bfloat16 if "bf16" in kind else torch.float)
    return 2 * side**3 / min(seconds_of(partial(x.mm, x)) for _ in range(10))


def agreement(args: argparse.Namespace) -> None:
    theirs, ours = twins(args)
    x, y = (part.to(args.device) for part in next(batches(args.text, rows=4)))
    with torch.no_grad():
        print(f"logits: largest difference {(theirs(x) - ours.model(x)).abs().max():.1e}")
    expected = baseline_backward(theirs, x, y)
    total, lm_loss, _ = ours.losses(x, y)
    total.backward()
    print(f"language loss: difference {abs(expected['lm_loss'] - lm_loss.item()):.1e}")
    gradients = convert_weights(
        {n: torch.zeros_like(p) if p.grad is None else p.grad for n, p in theirs.named_parameters()}
    )
    worst = max(
        (p.grad - gradients[name]).norm() / gradients[name].norm().clamp(min=1e-12)
        for name, p in ours.model.named_parameters()
    )
    print(f"gradients: largest relative difference of any tensor {worst:.1e}")


def evaluation(args: argparse.Namespace) -> None:
    theirs, ours = twins(args, "auto")
    tokens, script = load_tokens([str(args.text)], "gpt2")[0][:641], sys.modules["train"]
    arguments = theirs, tokens.tolist() + [0] * CONFIG.context, script.Config(), args.device
    works: dict = {
        "theirs": partial(script.compute_perplexity, *arguments),  # it scores 640 tokens
        "ours": partial(held_out_loss, ours.model, tokens, RECIPE.batch),
    }
    slow, fast = median_seconds(works.values(), 5, WARM_UP + 1)
    print(f"scoring 640 tokens: {slow:.3f} s against {fast:.3f} s ({slow / fast:.1f}x)")


def generation(args: argparse.Namespace) -> None:
    theirs, learner = twins(args)
    ours, prompt = learner.model, next(batches(args.text))[0][:1, :10].to(args.device)
    works: dict = {
        "theirs": lambda: theirs.generate(prompt, 118),
        "ours": lambda: generate(ours, prompt[0].tolist(), 118, 0.8, predict=cached_predictions),
    }
    slow, fast = median_seconds(works.values(), 1, WARM_UP + 1)
    print(f"generating 118 tokens: {slow:.2f} s against {fast:.2f} s ({slow / fast:.1f}x)")
    # At their initial size the weights only repeat the last token, which would prove little.
    with torch.no_grad():
        for weight in theirs.blocks.parameters():
            weight *= 3 if weight.dim() == 2 else 1
    ours.load_state_dict(convert_weights(theirs.state_dict()))
    expected = theirs.generate(prompt, 140, temperature=1e-9)[0].tolist()  # it crashes at 0
    same = (
        generate(ours, prompt[0].tolist(), 140, temperature=0, predict=cached_predictions)
        == expected
    )
    print(f"greedy text of 150 tokens ({len(set(expected))} distinct), context 128: same = {same}")


def mixtral_block(implementation: str) -> nn.Module:
    from transformers import MixtralConfig
    from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

    config = MixtralConfig(
        hidden_size=CONFIG.width,
        # Its experts have three matrices to our two, so two thirds of the size is equal work.
        intermediate_size=CONFIG.expert_hidden * 2 // 3,
        num_local_experts=CONFIG.n_experts,
        num_experts_per_tok=CONFIG.top_k,
        experts_implementation=implementation,  # type: ignore[call-arg]
    )
    block = MixtralSparseMoeBlock(config)
    for weight in block.parameters():
        nn.init.normal_(weight, std=0.02)
    return block


def experts(args: argparse.Namespace) -> None:
    """Both passes of one layer. Mixtral has no shared expert, so ours gets the smallest."""
    reuse_freed_memory()
    torch.manual_seed(0)
    on_gpu, bf16 = args.device.type == "cuda", precision_on(args.device) == "bf16"
    shape = RECIPE.batch, CONFIG.context, CONFIG.width
    x = torch.randn(shape, device=args.device, requires_grad=True)
    kind: type[MoELayer] = MaskedMoELayer if on_gpu else FastMoELayer
    dense, sparse = (kind(replace(CONFIG, rho=rho, shared_hidden=8)) for rho in (1.0, 0.5))
    sparse.to(args.device)
    for _ in range(200):  # bring the null share to its target, as the budget controller would
        share = (sparse.choose(x).experts >= CONFIG.n_experts).float().mean().item()
        sparse.null_bias.add_(0.3 * (CONFIG.target_null_share - share))
    layers: dict[str, Any] = {"ours": dense, f"ours at a null share of {share:.2f}": sparse}
    layers |= {f"Mixtral, {name}": mixtral_block(name) for name in ("eager", "grouped_mm")}

    def both_passes(layer: nn.Module) -> None:
        x.grad = None
        layer.zero_grad()
        with torch.autocast(args.device.type, torch.bfloat16, enabled=bf16):
            output = layer(x if isinstance(layer, MoELayer) else x.to(dtype))
        (output[0] if isinstance(output, tuple) else output).square().sum().backward()

    dtype = torch.bfloat16 if bf16 else torch.float32  # Mixtral's weights are kept in it
    for layer in layers.values():
        layer.to(args.device, None if isinstance(layer, MoELayer) else dtype)
    works: dict = {name: partial(both_passes, layer) for name, layer in layers.items()}
    if on_gpu:  # as the trainer runs it; and Mixtral likewise, which its library does not do
        works = {"ours, replayed": replayed(works["ours"])} | works
        works["Mixtral, grouped_mm, replayed"] = replayed(works["Mixtral, grouped_mm"])
    seconds = dict(zip(works, median_seconds(works.values(), 15, WARM_UP + 1), strict=True))
    ours = next(iter(seconds.values()))
    for name, taken in seconds.items():
        print(f"routed experts, {name}: {taken * 1000:.2f} ms, {taken / ours:.2f}x our time")


def replayed(work: Callable[[], None]) -> Callable[[], None]:
    """`work` as a CUDA graph."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    return graph.replay


if __name__ == "__main__":
    parts = {part.__name__: part for part in (training, agreement, evaluation, generation, experts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, required=True, help="the script train.py")
    parser.add_argument("--text", type=Path, required=True, help="a text to draw batches from")
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument(
        "--turns", type=int, default=6, help="turns to time, each of 1 step, or 25 on a GPU"
    )
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = parser.parse_args()
    for part_name in arguments.only:
        parts[part_name](arguments)
