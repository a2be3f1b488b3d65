"""The paper's WGAN-GP for pictures: as published, and reduced to a fine-tuning."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.jitter import mirrored_at_random, uniform, warped
from bugfool.core.pictures import on_white, premultiplied, resized, straight
from bugfool.core.tuning import channels_last
from bugfool.generators.rgba_gan import LATENT, RgbaGenerator
from bugfool.generators.wasserstein import Imitator, Rules, WassersteinGame

KIND = "WGAN"
RULES = Rules(generator_rate=1e-4, critic_rate=1e-3, betas=(0.5, 0.999), penalty_weight=1, critic_steps=1)
_REDUCED_RULES = replace(RULES, generator_rate=1e-3)  # it has hundreds of steps, not 50,000
_TRANSPARENT_FROM = 200 / 255


def published_game(cutouts: Tensor, size: int, device: torch.device, width: int = 8) -> WassersteinGame:
    """An untrained RGB generator with `width` x `size` channels, imitating moths on white."""
    cutouts = cutouts.to(device)

    def real(count: int) -> Tensor:
        return on_white(resized(straight(_real_batch(cutouts, count)), size))

    generator, critic = ResidualGenerator(size, width), residual_critic(3, size)
    return WassersteinGame(generator.to(device), channels_last(critic).to(device), real, RULES)


def reduced_game(generator: RgbaGenerator, cutouts: Tensor, size: int) -> WassersteinGame:
    """The pretrained RGBA generator, which will be changed, and an untrained critic."""
    device = generator.head.weight.device
    cutouts = cutouts.to(device)

    def real(count: int) -> Tensor:
        return F.interpolate(_real_batch(cutouts, count), size=size, mode="area")

    critic = channels_last(residual_critic(4, size)).to(device)
    return WassersteinGame(_Reduced(generator.requires_grad_(True), size), critic, real, _REDUCED_RULES)


def _real_batch(cutouts: Tensor, count: int) -> Tensor:
    """Premultiplied cut-outs: mirrored, scaled 0.8 to 1 and lit 0.8 to 1.2."""
    return varied(cutouts[torch.randint(len(cutouts), (count,), device=cutouts.device)] / 255, 0.8)


def varied(patches: Tensor, least_scale: float) -> Tensor:
    """Premultiplied, with a random mirror, scale and brightness."""
    lit = (patches[:, :3] * uniform(patches, 0.8, 1.2)).clamp_max(1)
    mirrored = mirrored_at_random(premultiplied(torch.cat([lit, patches[:, 3:]], dim=1)))
    return warped(mirrored, scale=(least_scale, 1))


class _Reduced(Imitator):
    def __init__(self, generator: RgbaGenerator, size: int) -> None:
        super().__init__()
        self.generator, self.size = generator, size

    def latents(self, count: int) -> Tensor:
        return self.generator.latents(count)

    def forward(self, latents: Tensor) -> Tensor:
        return F.interpolate(premultiplied(self.generator(latents)), size=self.size, mode="area")

    def as_patch(self, samples: Tensor) -> Tensor:
        return straight(samples)


class ResidualGenerator(Imitator):
    """A ResNet from 8 x 8 up to `size`, which must be 8 times a power of two."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        widths = [width * size >> level for level in range(int(math.log2(size // 8)) + 1)]
        self.project = nn.Linear(LATENT, widths[0] * 64)
        self.body = nn.Sequential(
            *(_Residual(inputs, inputs // 2, up=True) for inputs in widths[:-1]),
            *(nn.BatchNorm2d(widths[-1]), nn.ReLU(), nn.Conv2d(widths[-1], 3, 3, padding=1), nn.Tanh()),
        )
        channels_last(self)

    def latents(self, count: int) -> Tensor:
        return torch.randn(count, LATENT, device=self.project.weight.device)

    def forward(self, latents: Tensor) -> Tensor:
        return (self.body(self.project(latents).unflatten(1, (-1, 8, 8))) + 1) / 2

    def as_patch(self, samples: Tensor) -> Tensor:
        alpha = samples.amin(dim=1, keepdim=True) < _TRANSPARENT_FROM
        return torch.cat([samples, alpha.to(samples.dtype)], dim=1)


def residual_critic(channels: int, size: int, width: int = 8) -> nn.Module:
    widths = [width << level for level in range(max(1, int(math.log2(size / 4))) + 1)]
    side = size >> (len(widths) - 1)
    return nn.Sequential(
        nn.Conv2d(channels, width, 3, padding=1),
        *(_Residual(inputs, 2 * inputs, up=False) for inputs in widths[:-1]),
        *(nn.Flatten(), nn.Linear(widths[-1] * side**2, 1)),
    )


class _Residual(nn.Module):
    """Doubles the resolution with batch norm, or halves it with layer norm."""

    def __init__(self, inputs: int, outputs: int, *, up: bool) -> None:
        super().__init__()

        def norm(channels: int) -> nn.Module:
            return nn.BatchNorm2d(channels) if up else nn.GroupNorm(1, channels)

        before = nn.Upsample(scale_factor=2) if up else nn.Identity()
        after = nn.Identity() if up else nn.AvgPool2d(2)
        middle = min(inputs, outputs)
        self.main = nn.Sequential(
            *(norm(inputs), nn.ReLU(), before, nn.Conv2d(inputs, middle, 3, padding=1)),
            *(norm(middle), nn.ReLU(), nn.Conv2d(middle, outputs, 3, padding=1), after),
        )
        self.shortcut = nn.Sequential(after, nn.Conv2d(inputs, outputs, 1), before)

    def forward(self, features: Tensor) -> Tensor:
        return self.main(features) + self.shortcut(features)
