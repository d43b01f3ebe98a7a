import copy

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from course_lib.errors import CourseError
from course_lib.models import fast
from course_lib.models.cached_sampling import cached_predictions
from course_lib.models.moe import ModelConfig, MoEModel, null_router, seeded_model
from course_lib.models.sampling import generate, next_token_distribution
from course_lib.models.tiny_gpt import TinyGPT
from course_lib.training.learner import Learner
from course_lib.training.small_runs import small_config, small_recipe

TOKENS = torch.randint(50, (4, 33), generator=torch.Generator().manual_seed(0))
X, Y = TOKENS[:, :-1], TOKENS[:, 1:]


def lively_model(**changes):
    """At their initial size the weights only repeat the last token."""
    model = seeded_model(small_config(50, **{"top_k": 4, "rho": 0.5} | changes), 0)
    for weight in model.blocks.parameters():
        weight.data *= 8 if weight.dim() == 2 else 1 + torch.arange(len(weight)) / 100
    return model


def tuned_twin(plain, bf16=False):
    twin = fast.FastModel(plain.config, bf16).to(plain.head.dtype)
    twin.load_state_dict(plain.state_dict())
    return twin


def test_the_default_model_has_its_true_size():
    with torch.device("meta"):
        assert sum(p.numel() for p in MoEModel(ModelConfig()).parameters()) == 40_558_080


@pytest.mark.parametrize(("rho", "n_null"), [(1, 0), (0.8, 2), (0.75, 3), (0.5, 8), (0.25, 24)])
def test_null_slots_are_rounded_not_truncated(rho, n_null):
    routing = null_router(torch.zeros(1, 1, 9), torch.zeros(()), ModelConfig(rho=rho))
    assert routing.logits.shape == (1, 8 + n_null)


@pytest.mark.parametrize(
    "make", [lambda: TinyGPT(50), lively_model, lambda: lively_model(router="threshold")]
)
def test_no_position_sees_its_future(make):
    model, tokens = make(), torch.arange(20)[None]
    changed = torch.cat([tokens[:, :10], tokens[:, 10:] + 7], dim=1)
    torch.testing.assert_close(model(tokens)[:, :10], model(changed)[:, :10], atol=1e-4, rtol=0)
    assert not torch.allclose(model(tokens)[:, 10:], model(changed)[:, 10:])


@pytest.mark.parametrize("router", ["null", "threshold"])
def test_the_flops_that_the_layers_count_are_those_that_torch_counts(router):
    model = lively_model(router=router)
    with FlopCounterMode(display=False) as counter:
        model(X)
    counted = counter.get_flop_counts()["Global"][torch.ops.aten.mm]
    assert model.flops_per_token(model.features(X)[1]).item() * X.numel() == pytest.approx(counted)


def test_temperature_and_top_k():
    logits = torch.tensor([0.1, 0.2, 0.7]).log()
    assert next_token_distribution(logits, 1).tolist() == pytest.approx([0.1, 0.2, 0.7])
    assert next_token_distribution(logits, 0.5).tolist() == pytest.approx([1 / 54, 4 / 54, 49 / 54])
    assert next_token_distribution(logits, 1, 2).tolist() == pytest.approx([0, 2 / 9, 7 / 9])
    for cold in (0, 1e-300):
        assert next_token_distribution(logits, cold).tolist() == [0, 0, 1]
    with pytest.raises(CourseError, match="temperature"):
        next_token_distribution(logits, -1)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"gelu": "tanh", "rho": 1.0},
        {"router": "threshold", "n_experts": 200},
        {"top_k": 1, "renormalise": False},
    ],
)
def test_the_tuned_model_gives_the_plain_logits_losses_and_gradients(changes):
    plain = lively_model(**changes).double()
    results = []
    for model in (plain, tuned_twin(plain)):
        loss, routings = model.loss(X, Y)
        losses = [loss, *(r.balance_loss for r in routings), *(r.z_loss for r in routings)]
        results.append([model(X), losses, torch.autograd.grad(sum(losses), [*model.parameters()])])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-6)


def test_a_seed_gives_the_tuned_model_the_plain_weights_in_their_order():
    plain = seeded_model(small_config(50), 3)
    torch.manual_seed(3)
    tuned = fast.FastModel(plain.config)
    assert list(tuned.state_dict()) == list(plain.state_dict())
    assert all(map(torch.equal, tuned.parameters(), plain.parameters()))


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("vocab", [5, 48, 50])
def test_the_tiled_loss_is_the_plain_one(monkeypatch, scale, vocab):
    monkeypatch.setattr(fast, "CPU_TILE", (7, 16))
    plain = seeded_model(small_config(vocab, n_layers=1), 0).double()
    plain.final_norm.weight.data *= 50 * scale
    results = []
    for model in (plain, tuned_twin(plain)):
        loss, _ = model.loss(X % vocab, Y % vocab)
        results.append([loss, torch.autograd.grad(3 * loss, [model.head, model.final_norm.weight])])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4 * scale)


@pytest.mark.parametrize("prompt", [[3], [3, 1, 4], list(range(20))])
def test_cached_generation_is_plain_generation_also_past_the_context(prompt):
    model = lively_model(context=16)
    plain = generate(model, prompt, 40, temperature=0)
    assert len(set(plain[-40:])) > 5
    assert generate(model, prompt, 40, top_k=1, predict=cached_predictions) == plain
    assert model.training


def test_bf16_follows_fp32_and_keeps_the_router_in_fp32():
    plain, dtypes = seeded_model(small_config(50, top_k=4, rho=0.5), 0), set()
    model = tuned_twin(plain, bf16=True)
    model.moe_layers[0].router.register_forward_hook(lambda _, x, y: dtypes.add(y.dtype))
    exact, rounded = Learner(plain, small_recipe()), Learner(model, small_recipe())
    for step in range(1, 8):
        a, b = (learner.step(step, X, Y) for learner in (exact, rounded))
        assert b["lm_loss"] == pytest.approx(a["lm_loss"], abs=0.02)
    assert dtypes == {torch.float32}
    assert b["lm_loss"] != a["lm_loss"]
    copy.deepcopy(model)  # no loss is left on a module


def test_attention_in_bf16_follows_the_plain_one():
    plain = lively_model()
    x = torch.randn(2, 9, 64, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        rounded = tuned_twin(plain).blocks[0].attention(x)
    torch.testing.assert_close(rounded.float(), plain.blocks[0].attention(x), atol=0.06, rtol=0)
