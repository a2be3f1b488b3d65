"""A small CNN for MNIST."""

from pathlib import Path

import torch
from torch import Tensor, nn

from bugfool.core.jitter import warped
from bugfool.core.tuning import tuned_copy
from bugfool.core.weights import load_tensors

KIND = "digit classifier"


def digit_net() -> nn.Sequential:
    """Takes [batch, 1, 28, 28] in [0, 1]."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 5), nn.BatchNorm2d(16), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5), nn.BatchNorm2d(32), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def augmented(digits: Tensor) -> Tensor:
    return warped(digits / 255, scale=(0.9, 1.1), turn=0.15, shift=0.1)


def load_digit_net(path: Path, device: torch.device) -> nn.Module:
    network = digit_net()
    network.load_state_dict(load_tensors(path, KIND)[0])
    probe = torch.linspace(0, 1, 784, device=device).view(1, 1, 28, 28)
    return tuned_copy(network.to(device), probe, torch.float32)
