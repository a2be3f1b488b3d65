"""Small models and inputs. The command's tests name the functions here as `tests.toys:<name>`."""

import numpy as np
import torch
from PIL import Image
from torch import nn

SIDE = 48
LABELS = ["ground", "tabby, tabby cat", "crane", "Crane", "=1+1 $x^$ <b>"]
BROWN = torch.tensor([140, 110, 90, 255], dtype=torch.uint8)[None, :, None, None].repeat(1, 1, 128, 128)


class ToyNet(nn.Module):
    """Says class 0 unless the input holds one of its fixed noise patterns."""

    def __init__(self, shape=(3, SIDE, SIDE), scale=0.15):
        super().__init__()
        with torch.random.fork_rng():
            self.linear = nn.Linear(int(np.prod(shape)), len(LABELS))
        patterns = torch.randn(self.linear.weight.shape, generator=torch.Generator().manual_seed(0))
        self.linear.weight.data = scale * patterns
        self.linear.weight.data[0] = 0
        self.linear.bias.data = torch.tensor([5.0, 0, 0, 0, 0])
        self.dropout = nn.Dropout(0.5)

    def forward(self, inputs):
        return self.linear(self.dropout(inputs.flatten(1)))


def stubborn_net():
    """No patch of 8 px can outweigh its bias."""
    return ToyNet(scale=0.04)


class SeesGreen(nn.Module):
    """Says class 1 if there is a little green, wherever it is."""

    def forward(self, pictures):
        green = (pictures[:, 1] - pictures[:, ::2].mean(1)).relu().square().mean(dim=(1, 2))
        return torch.stack([torch.full_like(green, 4.0), 100 * green], dim=1)


class SeesLight(nn.Module):
    """Says class 1 if some part is far lighter than the whole, wherever it is and in any light."""

    def __init__(self, threshold=29.0):
        super().__init__()
        self.threshold = threshold

    def forward(self, pictures):
        light = nn.functional.avg_pool2d(pictures.mean(dim=1), 6, 2).flatten(1)
        contrast = (20 * light / light.mean(dim=1, keepdim=True)).logsumexp(dim=1)
        return torch.stack([torch.full_like(contrast, self.threshold), contrast], dim=1)


class ToyEar(nn.Module):
    """Says class 1 if there is far more sound at 2 to 3 kHz than at 3 to 4."""

    def forward(self, waveforms):
        power = torch.fft.rfft(waveforms).abs().square()
        low, high = (power[:, start : start + 1000].sum(1).add(1e-6).log() for start in (2000, 3000))
        return torch.stack([torch.full_like(low, 2.0), low - high], dim=1)


def toy_picture(seed=0, size=(SIDE, SIDE)):
    corners = np.random.default_rng(seed).integers(110, 146, (2, 2, 3), np.uint8)
    return Image.fromarray(corners).resize(size, Image.Resampling.BILINEAR)


def hum(rate=16000, seconds=1.0, level=0.3):
    """A low tone over a faint floor, whatever the rate."""
    time = np.arange(round(rate * seconds)) / rate
    return level * (np.sin(2 * np.pi * 300 * time) + 0.01 * np.sin(2 * np.pi * 3500 * time)) / 1.01


def hiss(seed=0):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, 32000)


class SeesHalves(nn.Module):
    """Says class 0 where the left half is the lighter, and 1 where the right is."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3 * 16 * 16, 2)
        left = torch.tensor([1.0] * 8 + [-1.0] * 8).expand(3, 16, 16).flatten() / 40
        self.linear.weight.data, self.linear.bias.data = torch.stack([left, -left]), torch.zeros(2)

    def forward(self, pictures):
        return self.linear(pictures.flatten(1))


def halves(side, contrast, seed=0):
    """A grey picture of 16 px, lighter on this side."""
    pixels = np.random.default_rng(seed).integers(-2, 3, (16, 16, 3)) + 115
    pixels[:, 8 * side : 8 * side + 8] += contrast
    return Image.fromarray(pixels.astype(np.uint8))


def failing_service():
    """Answers 40 queries."""
    answered = []

    def scores(batch):
        answered.extend(batch)
        if len(answered) > 40:
            raise TimeoutError("no answer")
        return (5 + SeesHalves()(torch.tensor(batch))).tolist()

    return scores
