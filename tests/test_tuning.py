import pytest
import timm
import torch
from torch import nn

from bugfool import ImageClassifier
from bugfool.core import device
from bugfool.core.tuning import tuned_copy
from tests.test_driver import attack
from tests.toys import SIDE, ToyNet

CPU = torch.device("cpu")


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
    result = attack(classifier, examples=2)
    assert result.record.status == "solved"
    assert (classifier.tuned.precision, classifier.precision) == (precision, torch.float32)
