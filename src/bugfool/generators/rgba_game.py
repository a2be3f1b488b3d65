"""The paper's WGAN-GP on a trained RGBA generator, in place of 100,000 steps of pretraining."""

import copy
import itertools
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.device import mixed_precision, seeded
from bugfool.core.pictures import premultiplied, resized
from bugfool.core.tuning import channels_last
from bugfool.generators.paper_gan import RULES
from bugfool.generators.rgba_gan import TRUNCATION, Block, RgbaGenerator
from bugfool.generators.wasserstein import Imitator, WassersteinGame

_REAL_SAMPLES = 800


def rgba_game(generator: RgbaGenerator, chroma_weight: float) -> WassersteinGame:
    """A copy of `generator`, and a new critic.

    The critic's real samples are the generator's own, so the game starts in balance: a new critic that
    sees real photographs wipes the markings out.
    """
    device = generator.head.weight.device
    with seeded(0, device), torch.no_grad():
        trainable = TrainableGenerator(generator, chroma_weight)
        chunks = trainable.latents(_REAL_SAMPLES).split(8)
        samples = torch.cat([trainable.for_critic(trainable(chunk)) for chunk in chunks])
        critic = Critic().to(device)

    def real(count: int) -> Tensor:
        return samples[torch.randint(len(samples), (count,), device=device)]

    return WassersteinGame(trainable, critic, real, RULES)


class TrainableGenerator(Imitator):
    """An RgbaGenerator as a function of its latent alone: batch statistics and noise maps are fixed.

    `chroma_weight` multiplies each colour's distance from grey for the critic: a stray hue then costs more.
    """

    mixing: Tensor

    def __init__(self, generator: RgbaGenerator, chroma_weight: float) -> None:
        super().__init__()
        mixing = torch.eye(4, device=generator.head.weight.device)
        mixing[:3, :3] = chroma_weight * mixing[:3, :3] + (1 - chroma_weight) / 3
        self.register_buffer("mixing", mixing)
        self.network = copy.deepcopy(generator).eval().requires_grad_(True)
        blocks = enumerate(self.network.blocks)
        self.network.blocks = nn.ModuleList(_FoldedBlock(cast(Block, b), 8 << level) for level, b in blocks)

    def latents(self, count: int) -> Tensor:
        return TRUNCATION * self.network.latents(count)

    def forward(self, latents: Tensor) -> Tensor:
        with mixed_precision(latents.device):
            return self.network(latents).float()

    def as_patch(self, samples: Tensor, size: int) -> Tensor:
        return resized(samples.contiguous(), size)

    def for_critic(self, samples: Tensor) -> Tensor:
        """Premultiplied colour and alpha: on white, the critic would miss a white halo."""
        return (premultiplied(samples).permute(0, 2, 3, 1) @ (2 * self.mixing) - 1).permute(0, 3, 1, 2)


class _FoldedBlock(nn.Module):
    """The same function and parameters as a Block in eval mode, at half the cost."""

    noise: Tensor
    taps: Tensor

    def __init__(self, block: Block, side: int) -> None:
        super().__init__()
        self.block, device = block, block.noise_scale.device
        self.register_buffer("noise", torch.randn(1, side, side, 1, device=device))
        # Nearest upsampling and a 3 x 3 kernel make one transposed 4 x 4 kernel, with 4/9 of the products.
        taps = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], device=device)
        self.register_buffer("taps", torch.kron(taps, taps))

    def forward(self, features: Tensor, share_noise: bool) -> Tensor:
        block = self.block
        gain, shift = _affine(block.norm1)
        kernel = self.taps @ block.conv1.weight.permute(2, 3, 1, 0).flatten(2).flatten(0, 1)
        kernel = (kernel.view(4, 4, -1, len(gain)) * gain).permute(2, 3, 0, 1)
        features = F.conv_transpose2d(features, kernel, stride=2, padding=1)
        offset = torch.addcmul(shift, self.noise, gain * block.noise_scale.flatten()).to(features.dtype)
        features = F.leaky_relu_(features.permute(0, 2, 3, 1) + offset, 0.2).permute(0, 3, 1, 2)
        gain, shift = _affine(block.norm2)
        features = F.conv2d(features, block.conv2.weight * gain.view(-1, 1, 1, 1), shift, padding=1)
        return F.leaky_relu_(features, 0.2)


def _affine(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return gain, norm.bias - gain * norm.running_mean


class Critic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = (4, 24, 48, 96, 128, 128)
        self.convs = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in itertools.pairwise(widths))
        self.head = nn.Linear(widths[-1] * 16, 1)
        self.head.weight.data.mul_(0.1)
        channels_last(self)

    def forward(self, samples: Tensor) -> Tensor:
        with mixed_precision(samples.device):
            features = samples
            for conv in self.convs:
                features = F.leaky_relu(conv(features), 0.2)
        return self.head(features.float().flatten(1))
