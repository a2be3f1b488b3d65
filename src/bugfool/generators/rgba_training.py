"""Training the RGBA generator: a non-saturating loss, R1 and differentiable augmentation."""

import copy

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.swa_utils import update_bn

from bugfool.core.checkpoint import Checkpoint, Parts
from bugfool.core.jitter import mirrored_at_random, uniform, warped
from bugfool.core.pictures import premultiplied
from bugfool.core.training import train
from bugfool.core.tuning import adam, channels_last, descend
from bugfool.generators.rgba_gan import RgbaDiscriminator, RgbaGenerator

RATE = 4e-4
_R1_GAMMA = 1.0
_R1_INTERVAL = 4  # the penalty costs most of a step, so it is applied lazily
_AVERAGE_DECAY = 0.997


def train_generator(
    generator: RgbaGenerator,
    cutouts: Tensor,
    *,
    steps: int,
    batch: int,
    brighten: float = 1.0,
    generator_rate: float = RATE,
    checkpoint: Checkpoint | None = None,
) -> tuple[RgbaGenerator, pd.DataFrame]:
    """Train on 8-bit cut-outs, made up to `brighten` times lighter. Returns the weight average."""
    device = generator.head.weight.device
    channels_last(generator).train().requires_grad_(True)
    average = copy.deepcopy(generator).requires_grad_(False)
    discriminator = channels_last(RgbaDiscriminator()).to(device)
    generator_optimiser = adam(generator.parameters(), generator_rate, (0.0, 0.99))
    discriminator_optimiser = adam(discriminator.parameters(), RATE, (0.0, 0.99))
    cutouts = cutouts.to(device)

    def real_batch() -> Tensor:
        real = mirrored_at_random(cutouts[torch.randint(len(cutouts), (batch,))] / 255)
        real[:, :3] = (real[:, :3] * uniform(real, 1, brighten)).clamp_max(1)
        return _augmented(real)

    def step(number: int) -> dict[str, Tensor]:
        fake = _augmented(generator(generator.latents(batch)))
        penalise = number % _R1_INTERVAL == 0
        real = real_batch().requires_grad_(penalise)
        real_logits = discriminator(real)
        told_apart = F.softplus(-real_logits).mean() + F.softplus(discriminator(fake.detach())).mean()
        penalty: Tensor | float = 0.0
        if penalise:
            (slope,) = torch.autograd.grad(real_logits.mean(1).sum(), real, create_graph=True)
            penalty = _R1_INTERVAL * _R1_GAMMA / 2 * slope.square().sum() / batch
        descend(discriminator_optimiser, told_apart + penalty)

        generator_loss = F.softplus(-discriminator(fake)).mean()
        descend(generator_optimiser, generator_loss)
        decay = min(_AVERAGE_DECAY, (1 + number) / (10 + number))
        for averaged, current in zip(average.parameters(), generator.parameters(), strict=True):
            averaged.lerp_(current.detach(), 1 - decay)
        return {"generator": generator_loss.detach(), "discriminator": told_apart.detach()}

    parts: Parts = {
        "generator": generator,
        "average": average,
        "discriminator": discriminator,
        "generator optimiser": generator_optimiser,
        "discriminator optimiser": discriminator_optimiser,
    }
    curve = train(step, steps, parts, device, checkpoint)
    update_bn([generator.latents(32) for _ in range(min(32, 4 + steps // 100))], average)
    return average.eval(), curve


def _augmented(patches: Tensor) -> Tensor:
    """Premultiplied, with random colour, position and a missing square."""
    colour, alpha = patches[:, :3], patches[:, 3:]
    colour = torch.lerp(colour.mean(1, keepdim=True), colour, uniform(colour, 0.7, 1.3))
    colour = colour * uniform(colour, 0.8, 1.2) + uniform(colour, -0.05, 0.05)
    moved = warped(premultiplied(torch.cat([colour, alpha], 1)), scale=(0.9, 1.1), turn=0.15, shift=0.1)
    along = torch.linspace(0, 1, moved.shape[-1], device=moved.device)
    columns = (along - uniform(moved, -0.3, 1.3)).abs() < 0.15
    rows = (along[:, None] - uniform(moved, -0.3, 1.3)).abs() < 0.15
    return moved * ~(rows & columns)
