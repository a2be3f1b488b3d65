"""Sources of base patches: a generator, a finite set of items, or a plain square."""

import math
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from bugfool.core.device import seeded
from bugfool.core.jitter import varied
from bugfool.core.pictures import resized, straight, to_bytes
from bugfool.generators.rgba_gan import TRUNCATION, RgbaGenerator

_CHOICES_AT_128_PX = 3


class Disguise(Protocol):
    items: int | None  # None for a generator, which never runs out

    def draw(self, count: int, size: int) -> Tensor:
        """Fresh base patches: RGBA squares with a side of `size`, or sounds of `size` samples."""
        ...


class Generated:
    """A frozen generator's larger silhouettes, which leave more room for a texture.

    A small patch needs all the room that it can get; a large one can afford variety.
    """

    items: int | None = None

    def __init__(self, generator: RgbaGenerator) -> None:
        self.generator = generator

    def draw(self, count: int, size: int) -> Tensor:
        choices = math.ceil(_CHOICES_AT_128_PX * (128 / max(size, 32)) ** 2)
        groups = TRUNCATION * self.generator.latents(count * choices).view(count, choices, -1)
        largest = groups[torch.arange(count), (groups @ self._towards_larger).argmax(dim=1)]
        return torch.cat([resized(self._render(chunk), size) for chunk in largest.split(8)])

    def _render(self, latents: Tensor) -> Tensor:
        """Always with the same noise maps: fresh ones are as strong as the texture, and drown it."""
        with seeded(0, latents.device):
            return self.generator(latents, share_noise=True)

    @cached_property
    def _towards_larger(self) -> Tensor:
        """The mean gradient of the silhouette's area: it ranks latents without rendering them."""
        with seeded(0, self.generator.head.weight.device), torch.enable_grad():
            latents = (TRUNCATION * self.generator.latents(8)).requires_grad_()
            (slope,) = torch.autograd.grad(self.generator(latents)[:, 3].mean(), latents)
        return slope.mean(dim=0)


class CutOuts:
    """8-bit cut-outs. A draw is one of them with a random mirror, scale and brightness."""

    def __init__(self, cutouts: Tensor) -> None:
        self.cutouts = cutouts
        self.items: int | None = len(cutouts)

    def draw(self, count: int, size: int) -> Tensor:
        chosen = self.cutouts[torch.randint(len(self.cutouts), (count,))] / 255
        return resized(straight(varied(chosen, least_scale=0.9)), size)


class Square:
    """No disguise: the field's usual patch, in any colours. It starts from a faintly speckled grey."""

    items: int | None = None

    def draw(self, count: int, size: int) -> Tensor:
        grey = 0.48 + 0.04 * torch.rand(count, 3, size, size)
        return torch.cat([grey, torch.ones(count, 1, size, size)], dim=1)


class Stock:
    """Base patches of one size, made once: to render fresh ones would cost more than a short attack."""

    def __init__(self, disguise: Disguise, count: int, size: int) -> None:
        self.draws = disguise.draw(count, size)
        self.items: int | None = count

    def draw(self, count: int, size: int) -> Tensor:
        return self.draws[torch.randperm(max(count, len(self.draws)))[:count] % len(self.draws)]


@torch.no_grad()
def own_samples(generator: RgbaGenerator, count: int) -> Tensor:
    """8-bit samples, to stand in for cut-outs where there are no photographs."""
    return torch.cat([to_bytes(generator(chunk)).cpu() for chunk in generator.latents(count).split(8)])
