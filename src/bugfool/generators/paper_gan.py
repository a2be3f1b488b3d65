"""The paper's WGAN-GP for pictures. Its samples are moths on white, in [-1, 1]."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.device import seeded
from bugfool.core.errors import InputError, refusing
from bugfool.core.jitter import varied
from bugfool.core.pictures import on_white, resized, straight, to_bytes
from bugfool.core.tuning import channels_last
from bugfool.core.weights import load_tensors, save_tensors
from bugfool.generators.rgba_gan import LATENT
from bugfool.generators.wasserstein import Imitator, Rules, WassersteinGame

KIND = "WGAN"
RULES = Rules(
    generator_rate=1e-4,
    critic_rate=1e-3,
    betas=(0.5, 0.999),
    penalty_weight=1,
    critic_steps=1,
    attack_weight=5,
    confidence=0,
)
RESOLUTIONS = (16, 32, 64, 128)
_COARSEST = 8  # the side at which the generator starts and the critic ends
_CRITIC_WIDTH = 8
_TRANSPARENT_FROM = 200 / 255

MothGame = WassersteinGame["ResidualGenerator"]


def moth_game(cutouts: Tensor, resolution: int, width: int, device: torch.device) -> MothGame:
    """Untrained networks that imitate 8-bit `cutouts`. The published `width` is 8."""
    if resolution not in RESOLUTIONS or width < 1:
        raise InputError(
            f"a WGAN needs a resolution among {RESOLUTIONS} and a positive width: got {resolution}, {width}"
        )
    # At twice the resolution, scaling a moth costs little and adds no blur that the critic could see.
    side = min(2 * resolution, cutouts.shape[-1])
    moths = torch.cat([to_bytes(resized(chunk / 255, side)) for chunk in cutouts.split(64)]).to(device)

    def real(count: int) -> Tensor:
        chosen = moths[torch.randint(len(moths), (count,), device=device)] / 255
        return as_sample(straight(varied(chosen, least_scale=0.8)), resolution)

    generator, critic = ResidualGenerator(resolution, width), _critic(resolution)
    return WassersteinGame(generator.to(device), critic.to(device), real, RULES)


def as_sample(patches: Tensor, resolution: int) -> Tensor:
    """RGBA patches as the critic sees them."""
    sample = 2 * on_white(resized(patches, resolution)) - 1
    return sample.contiguous(memory_format=torch.channels_last)


def save_moth_game(path: Path, game: MothGame) -> None:
    """Both networks, without their optimisers."""
    generator = game.generator
    save_tensors(path, KIND, game.state_dict(), resolution=generator.resolution, width=generator.width)


def load_moth_game(path: Path, cutouts: Tensor, device: torch.device) -> MothGame:
    tensors, details = load_tensors(path, KIND)
    with seeded(0), refusing(f"{path} does not fit the WGAN; pretrain it again", KeyError, RuntimeError):
        game = moth_game(cutouts, details["resolution"], details["width"], device)
        game.load_state_dict(tensors)
    return game


class ResidualGenerator(Imitator):
    """A ResNet from 8 x 8 with `width` x `resolution` channels, which halve as the side doubles."""

    def __init__(self, resolution: int, width: int) -> None:
        super().__init__()
        self.resolution, self.width = resolution, width
        widths = [width * resolution >> level for level in range(_doublings(resolution) + 1)]
        self.project = nn.Linear(LATENT, widths[0] * _COARSEST**2)
        self.body = nn.Sequential(
            *(_Residual(inputs, inputs // 2, up=True) for inputs in widths[:-1]),
            *(nn.BatchNorm2d(widths[-1]), nn.ReLU(), nn.Conv2d(widths[-1], 3, 3, padding=1), nn.Tanh()),
        )
        channels_last(self)

    def facts(self) -> dict[str, int]:
        return {"resolution": self.resolution, "width": self.width}

    def latents(self, count: int) -> Tensor:
        return torch.randn(count, LATENT, device=self.project.weight.device)

    def forward(self, latents: Tensor) -> Tensor:
        return self.body(self.project(latents).unflatten(1, (_COARSEST, _COARSEST, -1)).permute(0, 3, 1, 2))

    def as_patch(self, samples: Tensor, size: int) -> Tensor:
        colour = F.interpolate((samples + 1) / 2, size, mode="area" if size < self.resolution else "bilinear")
        colour = colour.contiguous()
        alpha = colour.detach().amin(dim=1, keepdim=True) < _TRANSPARENT_FROM
        return torch.cat([colour, alpha.to(colour.dtype)], dim=1)


def _doublings(resolution: int) -> int:
    return int(math.log2(resolution // _COARSEST))


def _critic(resolution: int) -> nn.Module:
    widths = [_CRITIC_WIDTH << level for level in range(_doublings(resolution) + 1)]
    critic = nn.Sequential(
        nn.Conv2d(3, widths[0], 3, padding=1),
        *(_Residual(inputs, 2 * inputs, up=False) for inputs in widths[:-1]),
        *(nn.Flatten(), nn.Linear(widths[-1] * _COARSEST**2, 1)),
    )
    return channels_last(critic)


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
