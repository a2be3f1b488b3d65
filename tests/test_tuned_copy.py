"""The copy that attacks train against has the model's current weights and its true gradient."""

import types

import pytest
import timm
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import bugfool
from bugfool import ImageClassifier
from bugfool.classifiers import base
from bugfool.core import pooling
from bugfool.core.capturing import stays_on_device
from bugfool.core.device import random_state, seeded, set_random_state
from bugfool.core.tuning import channels_last, tuned_copy
from tests import torchscript
from tests.toys import SIDE, ToyNet

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(base, "fastest_precision", lambda device: torch.float32)


CHANGES = {
    "in place": lambda net: nn.init.normal_(net.linear.weight),
    "state dict": lambda net: net.load_state_dict(ToyNet(scale=-0.2).state_dict()),
    "through data": lambda net: net.linear.weight.data.neg_(),
    "reordered": lambda net: net.linear.weight.data.copy_(net.linear.weight.data.flip(0)),
    "new layer": lambda net: setattr(net, "linear", nn.Linear(3 * SIDE * SIDE, 5)),
    "new layer without weights": lambda net: setattr(net, "dropout", nn.Tanh()),
    "hook": lambda net: net.register_forward_hook(lambda _, __, logits: -logits),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_copy_follows_the_model(change):
    classifier, pictures = ImageClassifier(ToyNet(), SIDE, tune=True), torch.rand(2, 3, SIDE, SIDE)
    before = classifier.tuned(pictures)
    CHANGES[change](classifier.module)
    assert not torch.allclose(before, classifier(pictures), atol=0.1)
    assert torch.allclose(classifier.tuned(pictures), classifier(pictures), atol=1e-4)


def test_the_copy_is_kept_between_attacks(picture, quick):
    classifier = ImageClassifier(ToyNet(), SIDE, mean=0.5, tune=True)
    first = classifier.tuned
    bugfool.attack_image(classifier, picture, 1, **quick)
    assert classifier.tuned is first


class ShiftedPooling(TorchDispatchMode):
    """CUDA's fault: channels last, the backward pass of average pooling forgets the padding."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.aten.avg_pool2d_backward.default and not args[1].is_contiguous():
            rows, columns = args[4][0], args[4][-1]
            return F.pad(result, (columns, -columns, rows, -rows))
        return result


class FunctionalPool(nn.Module):
    def forward(self, features):
        return F.avg_pool2d(features, 3, 1, 1, count_include_pad=False)


def pooled(pool):
    return nn.Sequential(nn.Conv2d(3, 4, 3, 1, 1), pool, nn.Flatten(), nn.Linear(4 * 8 * 8, 3)).eval()


def slope(model, pictures):
    pictures = pictures.clone().requires_grad_()
    return torch.autograd.grad(model(pictures)[:, 1].sum(), pictures)[0].cpu()


POOLED = {
    "layer": lambda: pooled(nn.AvgPool2d(3, 1, 1)),
    "function": lambda: pooled(FunctionalPool()),
    "script": lambda: torchscript.script(pooled(FunctionalPool())),
}


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("kind", POOLED)
def test_the_wrong_pooling_kernel_is_avoided(kind, tune, monkeypatch):
    monkeypatch.setattr(pooling, "_FAULTY_DEVICE", "cpu")
    model, pictures = channels_last(POOLED[kind]()), torch.rand(2, 3, 8, 8)
    last = pictures.contiguous(memory_format=torch.channels_last)
    true = slope(model, pictures)
    with ShiftedPooling():
        assert not torch.allclose(slope(model, last), true, atol=1e-3)
        tuned = ImageClassifier(model, 8, tune=tune).tuned
        assert torch.allclose(slope(tuned, pictures), true, atol=1e-6)
    assert next(tuned.module.parameters()).stride(-1) == 3  # still channels last


def test_a_copy_with_a_wrong_gradient_gives_way_to_a_plainer_one():
    model, pictures = POOLED["function"](), torch.rand(2, 3, 8, 8)
    true = slope(model, pictures)
    with ShiftedPooling():
        assert torch.allclose(slope(ImageClassifier(model, 8, tune=True).tuned, pictures), true, atol=1e-6)


@needs_cuda
@pytest.mark.parametrize("kind", POOLED)
def test_pooling_has_its_true_gradient_on_cuda(kind):
    model, pictures = POOLED[kind](), torch.rand(2, 3, 8, 8)
    true = slope(model, pictures)
    classifier = ImageClassifier(channels_last(model.cuda()), 8)
    assert torch.allclose(slope(classifier, pictures.cuda()), true, atol=1e-3)


@pytest.mark.parametrize("name", ["inception_v3", "resnet18", "mobilenetv3_small_100"])
def test_rounding_alone_does_not_reject_a_copy(name):
    tuned = tuned_copy(timm.create_model(name), torch.rand(1, 3, 75, 75), torch.bfloat16)
    assert next(tuned.parameters()).dtype == torch.bfloat16
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in tuned.modules())


def test_a_model_that_rounding_ruins_stays_in_float32():
    model = ToyNet()
    model.register_forward_hook(lambda _, __, logits: logits + 1e5 - 1e5)
    tuned = tuned_copy(model, torch.rand(1, 3, SIDE, SIDE), torch.bfloat16)
    assert next(tuned.parameters()).dtype == torch.float32


CAPTURABLE = {"test_resnet": True, "test_vit": True, "edgenext_xx_small": False}


@pytest.mark.parametrize("name", CAPTURABLE)
def test_a_model_that_takes_data_from_the_host_is_noticed(name):
    model = timm.create_model(name).eval().requires_grad_(False).to("meta")
    assert stays_on_device(model, torch.rand(1, 3, 160, 160, device="meta")) == CAPTURABLE[name]


@pytest.mark.parametrize(
    ("model", "stays"),
    [
        (lambda x: x[torch.arange(2, device=x.device)] * torch.tensor(2.0), True),
        (lambda x: x[torch.tensor([0, 1])], False),
        (lambda x: x * torch.tensor(2.0).to(x.device), False),
    ],
)
def test_only_real_traffic_with_the_host_counts(model, stays):
    assert stays_on_device(model, torch.rand(3, device="meta")) == stays


@pytest.mark.parametrize("model", [lambda x: x * x.item(), lambda x: x[x > 0], lambda x: x * x.nonzero()])
def test_a_model_that_waits_for_a_value_is_noticed(model):
    assert stays_on_device(torch.sin, torch.ones(1)) and not stays_on_device(model, torch.ones(1))


@needs_cuda
@pytest.mark.parametrize("name", CAPTURABLE)
def test_a_timm_model_is_captured_only_if_it_can_be(name, picture, quick):
    classifier = ImageClassifier(timm.create_model(name).cuda(), 160, tune=True)
    assert classifier.capturable == CAPTURABLE[name]
    options = quick | {"examples": 100, "max_passes": 200}
    assert bugfool.attack_image(classifier, picture, 1, **options).record.iterations > 4


def test_any_accelerator_follows_the_seed_and_is_left_as_it_was(monkeypatch):
    mps, generator, make = torch.device("mps"), torch.Generator(), torch.Generator
    module = types.SimpleNamespace(
        get_rng_state=lambda device: generator.get_state(),
        set_rng_state=lambda state, device: generator.set_state(state),
    )
    monkeypatch.setattr(torch, "get_device_module", {mps: module}.get)
    monkeypatch.setattr(torch, "Generator", lambda device: make())

    def draw(seed):
        with seeded(seed, mps):
            return torch.rand(1, generator=generator).item(), torch.rand(1).item()

    before = random_state(mps)
    assert draw(1) == draw(1) and draw(1)[0] != draw(2)[0]
    set_random_state(mps, [before[0], torch.zeros(16, dtype=torch.uint8)])  # from CUDA
    assert all(map(torch.equal, before, random_state(mps)))


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs an accelerator")
def test_the_real_accelerator_follows_the_seed():
    device = torch.accelerator.current_accelerator()
    before, draws = random_state(device), []
    for seed in (1, 1, 2):
        with seeded(seed, device):
            draws.append(torch.rand(4, device=device).tolist())
    assert draws[0] == draws[1] != draws[2] and all(map(torch.equal, before, random_state(device)))
