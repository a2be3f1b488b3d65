"""Projected gradient descent (PGD; Madry et al. 2018) on the textures of many patches at once."""

import math

import torch
from torch import Tensor, nn

from bugfool.attacks.markings import Markings, rms
from bugfool.core.jitter import blurred
from bugfool.core.settings import PgdSettings

_PEAK = 4.0  # of a texture, in units of its epsilon
_SIGN_STEP, _SIGN_DECAY, _LEAST_SIGN_STEP = 0.08, 0.985, 0.01


class Textures(nn.Module):
    """L2 PGD with momentum, with a row of state for each base patch. `ids` choose rows, and may repeat.

    The radius of a texture's ball, epsilon, grows while its trials miss, so it ends no stronger than it
    must be. Unlike a sign step in a box, an L2 step spends nothing on idle pixels. With `sharpens`,
    the texture's blur fades as epsilon nears its limit.
    """

    bases: Tensor
    delta: Tensor
    velocity: Tensor
    epsilon: Tensor
    smoothing: Tensor
    sign_step: Tensor

    def __init__(
        self, bases: Tensor, markings: Markings, settings: PgdSettings, *, sharpens: bool = False
    ) -> None:
        super().__init__()
        self.markings, self.settings, self.sharpens = markings, settings, sharpens
        self.scale = math.sqrt(128 / bases.shape[-1])  # fewer pixels must each do more
        self.register_buffer("bases", bases)
        self.register_buffer("delta", torch.zeros_like(bases[:, :3]))
        self.register_buffer("velocity", torch.zeros_like(self.delta))
        self.register_buffer("epsilon", torch.full((len(bases), 1, 1, 1), settings.first_epsilon))
        self.register_buffer("sign_step", torch.full_like(self.epsilon, self.scale * _SIGN_STEP))
        self.register_buffer("smoothing", torch.tensor(settings.smoothing))

    def patches(self, ids: Tensor, deltas: Tensor) -> Tensor:
        # Near the limit, an unnatural example is better than none.
        relaxation = (2 * self.epsilon[ids] / self.settings.max_epsilon - 1).clamp(0, 1)
        sigma = self.smoothing * (1 - relaxation) if self.sharpens else self.smoothing
        textures = blurred(deltas, sigma) if self.settings.smoothing else deltas
        return self.markings(self.bases[ids], self.scale * textures, relaxation)

    def propose(self, ids: Tensor) -> Tensor:
        """Patches whose gradients `step` can follow."""
        self.proposed = self.delta[ids].requires_grad_()
        return self.patches(ids, self.proposed)

    def step(self, ids: Tensor, patches: Tensor, gradients: Tensor, margins: Tensor) -> None:
        (slopes,) = torch.autograd.grad(patches, self.proposed, gradients)
        same = (ids[:, None] == ids).float()  # rows of one id are EOT samples, and take one step together
        slopes = (same @ slopes.flatten(1)).view_as(slopes)
        self.velocity[ids] = velocity = self.settings.momentum * self.velocity[ids] + slopes / rms(slopes)
        settings, epsilon = self.settings, self.epsilon[ids]
        self.delta[ids] = self.moved(ids, self.proposed.detach(), velocity)
        misses = (same @ (1 - (margins > 0) / settings.hit_rate)).view_as(epsilon)
        self.epsilon[ids] = (epsilon * (1 + settings.epsilon_growth * misses)).clamp(
            settings.first_epsilon, settings.max_epsilon
        )

    def moved(self, ids: Tensor, delta: Tensor, velocity: Tensor) -> Tensor:
        epsilon, settings = self.epsilon[ids], self.settings
        moved = (delta - settings.rate * velocity / rms(velocity)).clamp(-_PEAK * epsilon, _PEAK * epsilon)
        moved = moved / (rms(moved) / epsilon).clamp_min(1)
        if not settings.free_at_limit:
            return moved
        free = epsilon >= settings.max_epsilon
        return torch.where(free, self.freely_moved(ids, delta, velocity, free), moved)

    def freely_moved(self, ids: Tensor, delta: Tensor, velocity: Tensor, free: Tensor | bool) -> Tensor:
        """A sign step that shrinks with use, bounded only by black and white."""
        step, colours = self.sign_step[ids], self.bases[ids, :3]
        self.sign_step[ids] = (step * _SIGN_DECAY**free).clamp_min(_LEAST_SIGN_STEP)
        # Just inside the bounds, where a clamp still has a gradient.
        return (
            (colours + self.scale * delta - step * velocity.sign()).clamp(1e-3, 1 - 1e-3) - colours
        ) / self.scale

    def restart(self) -> None:
        self.delta.zero_()
        self.velocity.zero_()
        self.sign_step.fill_(self.scale * _SIGN_STEP)


class FreeSquares(Textures):
    """The adversarial patch of Brown et al. 2017: every pixel of a square, in any colour."""

    def patches(self, ids: Tensor, deltas: Tensor) -> Tensor:
        colours = (self.bases[ids, :3] + self.scale * deltas).clamp(0, 1)
        return torch.cat([colours, self.bases[ids, 3:]], dim=1)

    def moved(self, ids: Tensor, delta: Tensor, velocity: Tensor) -> Tensor:
        return self.freely_moved(ids, delta, velocity, True)
