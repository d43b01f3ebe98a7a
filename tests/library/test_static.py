"""The step with static shapes. It runs on a CUDA device if one is visible, and else on the CPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from course_lib.models.moe import seeded_model
from course_lib.models.static import StaticModel
from course_lib.training.learner import Learner
from course_lib.training.long_runs import devices
from course_lib.training.small_runs import small_config, small_recipe

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TOKENS = torch.randint(50, (4, 33), generator=torch.Generator().manual_seed(0)).to(DEVICE)
X, Y = TOKENS[:, :-1], TOKENS[:, 1:]
ROUTINGS = {
    "the paper's": ({}, 0),
    "no nulls": ({"rho": 1.0, "gelu": "tanh"}, 0),
    "some tokens all null": ({"router": "threshold"}, 0.3),
    "every token all null": ({"router": "threshold"}, 99),
    "idle experts": ({"n_experts": 200, "top_k": 1, "renormalise": False}, 0),
}
FORMS = pytest.mark.parametrize("grouped", [False, True], ids=["masked", "grouped"])


def learners(grouped, changes, bias, bf16=False):
    """The plain model's and the static one's, from the same seed."""
    if grouped and not hasattr(torch.nn.functional, "grouped_mm"):
        pytest.skip("this torch has no grouped product")
    config = small_config(50, **{"top_k": 4, "rho": 0.5} | changes)
    torch.manual_seed(0)
    models = seeded_model(config, 0), StaticModel(config, bf16, grouped)
    pair = [Learner(model.to(DEVICE), small_recipe(budget_rate=0.5)) for model in models]
    for learner in pair:
        learner.biases += bias
    return pair


def gradients(learner):
    total, _, routings = learner.losses(X, Y)
    return total, torch.autograd.grad(total, learner.weights), routings


@FORMS
@pytest.mark.parametrize("routing", ROUTINGS)
def test_it_gives_the_plain_loss_and_gradients(grouped, routing):
    plain, static = learners(grouped, *ROUTINGS[routing])
    assert list(static.model.state_dict()) == list(plain.model.state_dict())
    *expected, routings = gradients(plain)
    torch.testing.assert_close(gradients(static)[:2], expected, rtol=1e-4, atol=1e-6)
    idle = (routings[0].experts_per_token == 0).float().mean()
    if "all null" in routing:
        assert idle == 1 if "every" in routing else 0 < idle < 1


@pytest.mark.slow
@FORMS
@pytest.mark.parametrize("routing", ["the paper's", "every token all null", "idle experts"])
def test_it_compiles_as_one_graph_that_follows_the_plain_model_in_bf16(grouped, routing):
    changes, bias = ROUTINGS[routing]
    smaller = {"n_layers": 1} | ({"n_experts": 48} if "idle" in routing else {})
    plain, static = learners(grouped, changes | smaller, bias, bf16=True)
    torch.compiler.reset()
    static.compile(backend="inductor" if DEVICE == "cuda" else "aot_eager")
    (loss, expected, _), (got_loss, got, _) = gradients(plain), gradients(static)
    assert got_loss.item() == pytest.approx(loss.item(), abs=0.005)
    expected, got = (torch.cat([g.flatten() for g in grads]) for grads in (expected, got))
    assert (got - expected).norm() < 0.05 * expected.norm()
    with torch.compiler.set_stance("fail_on_recompile"):  # whatever the routing becomes
        for step in (1, 2, 3):
            static.step(step, X, Y)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.seen.append((operation, getattr(result, "shape", None)))
        return result


@FORMS
def test_a_step_reads_nothing_back_and_no_shape_depends_on_the_routing(grouped):
    steps = []
    for bias in (0, 0.3):
        static = learners(grouped, {"router": "threshold"}, bias)[1]
        with Operations() as operations:
            static.launch(1, X, Y)
        steps.append(operations.seen)
    assert steps[0] == steps[1]
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    waiting = {str(operation) for operation, _ in steps[0] if waits & set(operation.tags)}
    assert waiting <= {"aten.index.Tensor"}  # which waits only for a mask, and gets none here


@FORMS
def test_telemetry_that_waited_is_the_plain_models(grouped):
    plain, static = learners(grouped, {"router": "threshold"}, 0.2)
    launched = [static.launch(step, X, Y) for step in (1, 2, 3)]
    for step, row in enumerate(static.rows(1, launched), start=1):
        expected = plain.step(step, X, Y)
        assert row.pop("per_layer_expert_counts") == expected.pop("per_layer_expert_counts")
        assert row.keys() == expected.keys()
        assert all(row[key] == pytest.approx(expected[key], rel=1e-3) for key in row)


@pytest.mark.parametrize(
    ("has_bf16", "has_compiler", "steps", "compiles"),
    [(True, True, 50_000, True), (True, True, 300, False)]
    + [(False, True, 50_000, False), (True, False, 50_000, False)],
)
def test_only_a_long_run_with_bf16_and_a_compiler_is_compiled(
    monkeypatch, has_bf16, has_compiler, steps, compiles
):
    def trial(x):
        if not has_compiler:
            raise RuntimeError("Failed to find C compiler.")

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16)
    monkeypatch.setattr(torch, "compile", lambda function, fullgraph: trial)
    monkeypatch.setattr(torch, "zeros", lambda *shape, device: None)
    assert devices.compiling_pays(torch.device("cuda"), steps) is compiles
    assert not devices.compiling_pays(torch.device("cpu"), steps)
