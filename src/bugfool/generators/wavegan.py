"""WaveGAN (Donahue et al. 2019): about a second of sound at 16 kHz."""

import itertools
from pathlib import Path

import torch
from torch import Tensor, nn

from bugfool.core.device import seeded
from bugfool.core.sound import FULL_SCALE
from bugfool.core.weights import load_tensors, section
from bugfool.generators.wasserstein import Imitator, Rules, WassersteinGame

KIND = "WaveGAN"
SAMPLES = 16_384
RULES = Rules(
    generator_rate=1e-4,
    critic_rate=1e-4,
    betas=(0.5, 0.9),
    penalty_weight=10,
    critic_steps=5,
    attack_weight=0.01,
    confidence=0.05,
)
_LATENT = 100
_KERNEL = 25
_LOUDNESS = 0.2


def wave_game(
    clips: Tensor, width: int, device: torch.device, critic_width: int | None = None
) -> WassersteinGame["WaveGenerator"]:
    """An untrained WaveGAN that imitates 16-bit `clips`. `width` 64 is the published one.

    The critic, which takes five steps to the generator's one, is as wide unless `critic_width` is given.
    """
    clips = clips.to(device)

    def real(count: int) -> Tensor:
        return clips[torch.randint(len(clips), (count,), device=device)] / FULL_SCALE

    generator, critic = WaveGenerator(width), _critic(critic_width or width)
    return WassersteinGame(generator.to(device), critic.to(device), real, RULES)


class WaveGenerator(Imitator):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        widths = [16 * width, 8 * width, 4 * width, 2 * width, width, 1]
        self.project = nn.Linear(_LATENT, widths[0] * 16)
        layers: list[nn.Module] = []
        for inputs, outputs in itertools.pairwise(widths):
            layers += [nn.ReLU(), nn.ConvTranspose1d(inputs, outputs, _KERNEL, 4, 11, output_padding=1)]
        self.body = nn.Sequential(*layers, nn.Tanh())
        self.apply(_initialise)

    def facts(self) -> dict[str, int]:
        return {"width": self.width}

    def latents(self, count: int) -> Tensor:
        return 2 * torch.rand(count, _LATENT, device=self.project.weight.device) - 1

    def forward(self, latents: Tensor) -> Tensor:
        return self.body(self.project(latents).unflatten(1, (-1, 16)))[:, 0]

    def as_patch(self, samples: Tensor, size: int) -> Tensor:
        return _LOUDNESS * samples[:, :size]


def load_wave_generator(path: Path, device: torch.device) -> WaveGenerator:
    tensors, details = load_tensors(path, KIND)
    with seeded(0):
        generator = WaveGenerator(details["width"])
    generator.load_state_dict(section(tensors, "generator"))
    return generator.to(device).requires_grad_(False)


def _critic(width: int) -> nn.Module:
    widths = [1, width, 2 * width, 4 * width, 8 * width, 16 * width]
    layers: list[nn.Module] = [nn.Unflatten(1, (1, -1))]
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Conv1d(inputs, outputs, _KERNEL, 4, 11), nn.LeakyReLU(0.2), _PhaseShuffle()]
    return nn.Sequential(*layers[:-1], nn.Flatten(), nn.Linear(widths[-1] * 16, 1)).apply(_initialise)


def _initialise(layer: nn.Module) -> None:
    """As TensorFlow does. Torch's random biases would drown the latent in a steady buzz."""
    if isinstance(layer, nn.Linear | nn.Conv1d | nn.ConvTranspose1d):
        assert layer.bias is not None
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)


class _PhaseShuffle(nn.Module):
    """Shift by up to two samples, reflecting at the ends, so that the critic cannot use phase."""

    def forward(self, features: Tensor) -> Tensor:
        last = features.shape[-1] - 1
        shift = torch.randint(-2, 3, (1,), device=features.device)
        positions = torch.arange(last + 1, device=features.device) + shift
        return features.index_select(-1, last - (last - positions.abs()).abs())
