"""The 128 px RGBA generator that `fast` draws from, and its discriminator."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.device import seeded
from bugfool.core.errors import refusing
from bugfool.core.files import ASSETS
from bugfool.core.tuning import channels_last
from bugfool.core.weights import load_tensors, save_tensors, section

SHIPPED_GENERATOR = ASSETS / "moths.safetensors"
KIND = "generator"
LATENT = 64
TRUNCATION = 0.7  # latents nearer to the mean give fewer malformed moths


class RgbaGenerator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = (256, 192, 128, 64, 32, 32)
        self.project = nn.Linear(LATENT, widths[0] * 16)
        self.project_norm = nn.BatchNorm2d(widths[0])
        self.blocks = nn.ModuleList(Block(*pair) for pair in itertools.pairwise(widths))
        self.head = nn.Conv2d(widths[-1], 4, 3, padding=1)

    def latents(self, count: int) -> Tensor:
        return torch.randn(count, LATENT, device=self.head.weight.device)

    def forward(self, latents: Tensor, *, share_noise: bool = False) -> Tensor:
        features = F.leaky_relu(self.project_norm(self.project(latents).unflatten(1, (-1, 4, 4))), 0.2)
        for block in self.blocks:
            features = block(features, share_noise)
        # Channels last throughout: a gradient of another layout slows the largest layers threefold.
        raw = self.head(features).permute(0, 2, 3, 1)
        return torch.cat([raw[..., :3], 4 * raw[..., 3:]], dim=3).sigmoid().permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.noise_scale = nn.Parameter(torch.zeros(1, outputs, 1, 1))
        self.norm1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.norm2 = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor, share_noise: bool) -> Tensor:
        features = self.conv1(F.interpolate(features, scale_factor=2))
        noise = torch.randn_like(features[:1, :1] if share_noise else features[:, :1])
        features = torch.addcmul(features, self.noise_scale, noise)
        features = F.leaky_relu(self.norm1(features), 0.2)
        return F.leaky_relu(self.norm2(self.conv2(features)), 0.2)


class RgbaDiscriminator(nn.Module):
    """Takes premultiplied RGBA; gives two logits, for the whole picture and for its texture."""

    def __init__(self) -> None:
        super().__init__()
        widths = (4, 48, 96, 160, 224, 224)
        convs = [nn.Conv2d(inputs, outputs, 4, 2, 1) for inputs, outputs in itertools.pairwise(widths)]
        for conv in convs:
            nn.init.kaiming_normal_(conv.weight, a=0.2)
        stages = [nn.Sequential(conv, nn.LeakyReLU(0.2)) for conv in convs]
        self.early, self.late = nn.Sequential(*stages[:3]), nn.Sequential(*stages[3:])
        self.texture_head = nn.Conv2d(widths[3], 1, 3, padding=1)
        self.whole_head = nn.Conv2d(widths[5], 1, 4)

    def forward(self, patches: Tensor) -> Tensor:
        colour, alpha = patches[:, :3], patches[:, 3:]
        features = self.early(torch.cat([(colour - 0.35 * alpha) * 4, 2 * alpha - 1], dim=1))
        logits = [self.whole_head(self.late(features)), self.texture_head(features)]
        return torch.cat([logit.mean(dim=(2, 3)) for logit in logits], dim=1)


def load_generator(path: Path, device: torch.device) -> RgbaGenerator:
    weights = section(load_tensors(path, KIND)[0], "generator")
    with seeded(0), refusing(f"{path} does not fit the generator", RuntimeError):
        generator = RgbaGenerator()
        generator.load_state_dict(weights)
    return channels_last(generator).to(device).eval().requires_grad_(False)


def save_generator(path: Path, generator: RgbaGenerator, judge: Mapping[str, Tensor] | None = None) -> None:
    """Save the weights, and with them the references that their samples are judged against."""
    tensors = {f"generator.{name}": value for name, value in generator.state_dict().items()}
    tensors |= {f"judge.{name}": value for name, value in (judge or {}).items()}
    save_tensors(path, KIND, {k: v.half() if v.is_floating_point() else v for k, v in tensors.items()})
