import foolbox
import pytest
import torch

from bugfool.baselines import carlini_wagner, fgsm, gradient_signs
from bugfool.classifiers.digits import augmented, digit_net
from bugfool.classifiers.fitting import accuracy, fit
from bugfool.datasets.standins import drawings


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    network = digit_net()
    fit(
        network,
        *map(torch.from_numpy, drawings.digits("train", 400)),
        augmented,
        steps=80,
        batch=32,
        rate=3e-3,
    )
    digits, labels = map(torch.from_numpy, drawings.digits("test", 40))
    assert accuracy(network, digits / 255, labels) > 0.9
    return network, digits / 255, labels


@pytest.mark.parametrize("epsilon", [0.05, 0.3])
def test_fgsm_agrees_with_foolbox(trained, epsilon):
    network, digits, labels = trained
    _, theirs, _ = foolbox.attacks.FGSM()(
        foolbox.PyTorchModel(network, (0, 1), "cpu"), digits, labels, epsilons=epsilon
    )
    assert torch.allclose(fgsm(digits, gradient_signs(network, digits, labels), epsilon), theirs, atol=1e-6)


def test_carlini_wagner_fools_the_network_within_the_box(trained):
    network, digits, labels = trained
    adversarial = carlini_wagner(network, digits, labels)
    assert accuracy(network, adversarial, labels) == 0 and 0 <= adversarial.min() <= adversarial.max() <= 1


def test_carlini_wagner_finds_the_known_distance_to_a_plane():
    plane = torch.nn.Linear(50, 2).requires_grad_(False)
    inputs = 0.5 + 0.05 * torch.randn(20, 50)
    logits = plane(inputs)
    distances = logits.diff().abs()[:, 0] / plane.weight.diff(dim=0).norm()
    found = (carlini_wagner(plane, inputs, logits.argmax(1)) - inputs).norm(dim=1)
    assert (found >= distances).all() and (found <= 1.03 * distances + 0.005).all()
