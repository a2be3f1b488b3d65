from functools import partial

import pytest
import timm
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from bugfool import ImageClassifier, SoundClassifier
from bugfool.attack import methods
from bugfool.attack.loop import run_attack
from bugfool.attack.mix import Mix
from bugfool.attack.paste import Paste
from bugfool.attack.step import make_step
from bugfool.attack.task import Task
from bugfool.classifiers.speech import SpeechNet
from bugfool.core import device
from bugfool.core.pictures import to_tensor
from bugfool.core.settings import AttackSettings
from bugfool.core.tuning import tuned_copy
from bugfool.generators.disguises import CutOuts
from bugfool.generators.paper_gan import published_game
from bugfool.generators.songs import Recordings
from bugfool.generators.wavegan import wave_game
from tests.test_loop import BROWN
from tests.toys import SIDE, ToyNet, toy_picture

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def with_statistics(model):
    for norm in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
        (
            norm.running_mean.uniform_(-0.1, 0.1),
            norm.running_var.uniform_(0.5, 1.5),
            norm.weight.data.uniform_(0.5, 1.5),
        )
    return model.eval()


@pytest.mark.parametrize("name", ["inception_v3", "resnet18", "mobilenetv3_small_100"])
def test_folding_removes_batch_norm_and_changes_nothing(name):
    model, pictures = with_statistics(timm.create_model(name)), torch.rand(2, 3, 96, 96)
    tuned = tuned_copy(model, torch.rand(2, 3, 96, 96), torch.float32)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in tuned.modules())
    assert any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules())
    assert (tuned(pictures) - model(pictures)).abs().max() < 1e-4 * model(pictures).abs().max()


def test_a_convolution_with_two_readers_is_not_folded():
    class Forked(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)

        def forward(self, pictures):
            features = self.conv(pictures)
            return self.norm(features) + features

    model, pictures = with_statistics(Forked()), torch.rand(2, 3, 4, 4)
    assert torch.allclose(tuned_copy(model, pictures, torch.float32)(pictures), model(pictures), atol=1e-6)


@pytest.mark.parametrize(("native", "precision"), [(True, torch.bfloat16), (False, torch.float32)])
def test_training_uses_bfloat16_only_where_native_and_verifying_never(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert device.fastest_precision(CPU) == precision
    classifier = ImageClassifier(ToyNet(), SIDE, mean=0.5, tune=True)
    task = Task.of(classifier, Paste(to_tensor(toy_picture())[None], 32), 1)
    result = run_attack(task, AttackSettings(examples=2), partial(methods.fast, disguise=CutOuts(BROWN)))
    assert result.record.status == "solved"
    assert (classifier.tuned.precision, classifier.precision) == (precision, torch.float32)


def build(medium, method, where=CPU):
    settings = AttackSettings(batch=4, size=16, examples=3, max_passes=600)
    if medium == "picture":
        classifier = ImageClassifier(ToyNet().to(where), SIDE, mean=0.5, tune=True)
        overlay = Paste(to_tensor(toy_picture())[None], 32, torch.ones(SIDE, SIDE, dtype=torch.bool))
        source = CutOuts(BROWN) if method == "fast" else published_game(BROWN, 32, where, width=1)
    else:
        clips = (torch.randn(2, 16384) * 3000).short()
        classifier, overlay = SoundClassifier(SpeechNet(2).to(where)), Mix(clips[:1, :16000], 8000)
        source = Recordings(clips) if method == "fast" else wave_game(clips, 1, where)
    return (
        Task.of(classifier, overlay, 1),
        settings,
        lambda task, settings: getattr(methods, method)(task, settings, source),
    )


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.__name__.split(".")[0])
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("method", ["fast", "paper"])
@pytest.mark.parametrize("medium", ["picture", "sound"])
def test_a_step_could_be_captured(medium, method, monkeypatch):
    """The same operations each time, state changed in place, and nothing that needs the host."""
    # On a CPU, Adam reads its step count; on CUDA it is built not to.
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    task, settings, make = build(medium, method)
    made = make(task, settings)
    step = make_step(task, made, 4)

    def addresses():
        return [
            t.data_ptr()
            for part in (made.perturbation, made.placement)
            for t in (*part.parameters(), *part.buffers())
        ]

    before, traces = addresses(), [Operations(), Operations()]
    step()
    for trace in traces:
        with trace:
            step()
    assert addresses() == before and traces[0].names == traces[1].names
    assert not {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "is_nonzero"} & set(
        traces[0].names
    )


@needs_cuda
@pytest.mark.parametrize("method", ["fast", "paper"])
@pytest.mark.parametrize("medium", ["picture", "sound"])
def test_the_captured_loop_runs_on_cuda(medium, method):
    result = run_attack(*build(medium, method, torch.device("cuda")))
    assert result.history.reward.nunique() > 1 or result.record.status != "unsolved"
    assert (medium, method) != ("picture", "fast") or result.record.status == "solved"


@pytest.mark.parametrize(
    ("where", "placement", "batch"), [("cpu", "random", 2), ("cuda", "pepg", 8), ("cuda", "random", 16)]
)
def test_the_batch_and_the_budget_follow_the_device(where, placement, batch):
    filled = methods.for_device(AttackSettings(placement=placement), torch.device(where))
    assert (filled.batch, filled.max_passes) == (batch, 2500 * batch)
