"""The road-sign CNN of Eykholt et al. (2018)."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.classifiers.base import ImageClassifier
from bugfool.core.jitter import uniform, warped
from bugfool.core.weights import load_tensors, save_tensors

KIND = "road-sign classifier"
SIDE = 32
PHOTOGRAPH_SIDE = 256


class RoadSignNet(nn.Module):
    """Three blocks whose outputs are joined. `width` 32 is the published network."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.colour = nn.Conv2d(3, 3, 1)
        widths = [3, width, 2 * width, 4 * width]
        self.blocks = nn.ModuleList(_block(widths[i], widths[i + 1]) for i in range(3))
        joined = sum(widths[i] * (SIDE >> i) ** 2 for i in (1, 2, 3))
        hidden = 32 * width
        self.head = nn.Sequential(
            *(nn.Linear(joined, hidden), nn.ReLU(), nn.Dropout(0.3)),
            *(nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout(0.3)),
            nn.Linear(hidden, classes),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.colour(F.avg_pool2d(pictures, pictures.shape[-1] // SIDE) - 0.5)
        outputs = []
        for block in self.blocks:
            features = block(features)
            outputs.append(features.flatten(1))
        return self.head(torch.cat(outputs, dim=1))


def _block(inputs: int, outputs: int) -> nn.Module:
    # Batch norm is not in the published network. It speeds training up, and folds away afterwards.
    return nn.Sequential(
        *(nn.Conv2d(inputs, outputs, 5, padding=2), nn.BatchNorm2d(outputs), nn.ReLU()),
        *(nn.Conv2d(outputs, outputs, 5, padding=2), nn.BatchNorm2d(outputs), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Dropout(0.1)),
    )


def augmented(signs: Tensor) -> Tensor:
    """8-bit crops as floats, a little moved and relit."""
    moved = warped(signs / 255, scale=(0.88, 1.1), turn=0.15, shift=0.1, padding="border")
    return (moved * uniform(moved, -0.6, 0.6).exp()).clamp(0, 1)


def save_road_signs(path: Path, network: nn.Module, labels: list[str]) -> None:
    save_tensors(path, KIND, network.state_dict(), labels=labels, width=network.width)


def load_road_signs(path: Path, device: torch.device, side: int = PHOTOGRAPH_SIDE) -> ImageClassifier:
    tensors, details = load_tensors(path, KIND)
    network = RoadSignNet(len(details["labels"]), details["width"])
    network.load_state_dict(tensors)
    network.to(device).eval().requires_grad_(False)
    return ImageClassifier(network, side, labels=details["labels"], name=KIND, tune=True)
