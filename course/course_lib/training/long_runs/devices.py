"""Which device a run takes, in which precision, and with which form of the training step."""

import psutil
import torch
import torch.distributed as dist
import torch.nn.functional as F

from course_lib import processes
from course_lib.errors import CourseError
from course_lib.models.fast import FastModel
from course_lib.models.moe import ModelConfig
from course_lib.models.static import StaticModel
from course_lib.training.learner import Learner
from course_lib.training.long_runs.cuda_learner import CudaLearner
from course_lib.training.long_runs.settings import Settings

STEPS_THAT_REPAY_COMPILING = 5000
SMALL_ACTIVATIONS = 150_000  # numbers in one batch's residual stream


def choose_device(name: str) -> torch.device:
    # Without CUDA, processes talk through gloo, which takes no MPS tensors.
    several = dist.is_torchelastic_launched()
    if several and name == "mps":
        raise CourseError("torchrun cannot use mps. Use --device cpu, or train in one process.")
    mps = torch.mps.is_available() and not several
    present = {"cuda": torch.cuda.is_available(), "mps": mps, "cpu": True}
    if name == "auto":
        name = next(kind for kind, available in present.items() if available)
    if not present[name]:
        raise CourseError(f"This PyTorch sees no {name} device. Try --device cpu.")
    return torch.device(name)


def precision_on(device: torch.device, asked: str = "auto") -> str:
    """The precision to train in. `auto` is bf16 only in hardware: emulated, it is far slower."""
    if asked != "auto":
        return asked
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"


def new_learner(settings: Settings, device: torch.device) -> Learner:
    """The fastest form for this device. The seed gives the same weights in all of them."""
    bf16 = precision_on(device, settings.options.precision) == "bf16"
    torch.manual_seed(settings.recipe.seed)
    if settings.recipe.batch * settings.model.context * settings.model.width < SMALL_ACTIVATIONS:
        torch.set_num_threads(1)  # waking a second thread would take longer than its share
    if device.type != "cuda":
        return Learner(FastModel(settings.model, bf16).to(device), settings.recipe)
    model = StaticModel(settings.model, bf16, grouped=bf16 and _grouping_pays(settings.model))
    # A CUDA graph that holds exchanges between several GPUs has not been tested.
    kind = CudaLearner if processes.count() == 1 else Learner
    return kind(model.to(device), settings.recipe)


def compiling_pays(device: torch.device, steps: int) -> bool:
    has_bf16 = device.type == "cuda" and precision_on(device) == "bf16"
    return has_bf16 and steps >= STEPS_THAT_REPAY_COMPILING and _can_compile(device)


def _can_compile(device: torch.device) -> bool:
    try:
        torch.compile(lambda x: x + 1, fullgraph=True)(torch.zeros(2, device=device))
    except RuntimeError:  # it needs Triton, a C compiler and Python's headers
        return False
    return True


def _grouping_pays(config: ModelConfig) -> bool:
    """Whether sorting the tokens by expert saves time. A token must leave many experts out."""
    # On other cards and sizes, torch's grouped product reads from the device, or fails.
    has_kernel = hasattr(F, "grouped_mm") and torch.cuda.get_device_capability()[0] in (9, 10)
    fits = config.width % 8 == 0 and config.expert_hidden % 8 == 0 and config.n_experts < 1024
    return has_kernel and fits and config.n_experts > 4 * config.top_k


def require_memory(settings: Settings, device: torch.device) -> None:
    """Refuse at once what would end with the system killing the process, minutes later."""
    model, recipe = settings.model, settings.recipe
    # Both are lower bounds: weights with their gradients and moments, and what backward needs.
    hidden = model.shared_hidden + model.n_experts * model.expert_hidden
    weights = model.width * (model.vocab_size + model.n_layers * (4 * model.width + 2 * hidden))
    per_token = 8 * model.width + 2 * model.shared_hidden + 2 * round(model.n_experts / model.rho)
    per_token += round(model.top_k * model.rho) * (2 * model.width + model.expert_hidden)
    kept = recipe.batch // processes.count() * model.context * model.n_layers * per_token
    bytes_each = 2 if precision_on(device, settings.options.precision) == "bf16" else 4
    needed = 16 * weights + bytes_each * kept
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
    else:
        memory = psutil.virtual_memory().total
    if needed > memory:
        raise CourseError(
            f"This model with --batch {recipe.batch} needs over {needed // 10**9:,} GB of memory, "
            f"and there are {memory / 1e9:.0f}. Lower --batch, --context or the model's size."
        )
