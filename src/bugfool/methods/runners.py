"""`fast` for pictures: independent attacks, each with a draw, a texture and a place."""

import math

import torch
from torch import Tensor, nn

from bugfool.attack.perturbation import Draws, Perturbation
from bugfool.core.jitter import blurred
from bugfool.core.settings import RunnerSettings
from bugfool.methods.markings import Markings, rms

_PEAK = 4.0  # of a texture, in units of its limit


class Runners(Perturbation):
    """Each texture follows its own gradient, in a ball whose radius grows while its trials miss.

    Steepest descent in a ball, unlike Adam in a box, spends nothing on idle pixels. `rows` says which
    runner each row of a batch shows.
    """

    draws: Tensor
    rows: Tensor
    velocity: Tensor
    epsilon: Tensor
    smoothing: Tensor

    def __init__(self, draws: Tensor, markings: Markings, settings: RunnerSettings, batch: int) -> None:
        super().__init__()
        self.markings, self.settings = markings, settings
        self.scale = math.sqrt(128 / draws.shape[-1])  # fewer pixels must each do more
        self.delta = nn.Parameter(torch.zeros_like(draws[:, :3]))
        self.register_buffer("draws", draws)
        self.register_buffer("velocity", torch.zeros_like(self.delta))
        self.register_buffer("epsilon", torch.full((len(draws), 1, 1, 1), settings.first_epsilon))
        self.register_buffer("smoothing", torch.tensor(settings.smoothing))
        self.register_buffer("rows", torch.arange(batch) % len(draws))

    def draw(self, batch: int, paired: Tensor) -> Draws:
        return Draws(self.patches(self.rows, self.delta), self.rows.clone())

    def patches(self, runners: Tensor, textures: Tensor) -> Tensor:
        # Near the limit, an unnatural example is better than none.
        restraint = (2 - 2 * self.epsilon[runners] / self.settings.max_epsilon).clamp(0, 1)
        texture = self.scale * blurred(textures[runners], self.smoothing)
        return self.markings(self.draws[runners], texture, restraint)

    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None:
        settings = self.settings
        views, hits = (self.count(draws.codes, each) for each in (torch.ones_like(leads), leads > 0))
        ran = views > 0
        (slope,) = torch.autograd.grad(losses.sum(), self.delta)
        self.velocity.copy_(
            torch.where(ran, settings.momentum * self.velocity + slope / rms(slope), self.velocity)
        )
        delta = self.delta.detach().sub_(ran * settings.rate * self.velocity / rms(self.velocity))
        delta.clamp_(-_PEAK * self.epsilon, _PEAK * self.epsilon)
        delta.div_((rms(delta) / self.epsilon).clamp_min(1))
        self.epsilon.mul_(1 + settings.epsilon_growth * (views - hits / settings.hit_rate))
        self.epsilon.clamp_(settings.first_epsilon, settings.max_epsilon)

    def count(self, runners: Tensor, values: Tensor) -> Tensor:
        """The sum of each runner's rows, shaped to multiply the textures."""
        return torch.zeros_like(self.epsilon).index_add_(0, runners, values.float().view(-1, 1, 1, 1))

    def untouched(self, codes: Tensor) -> Tensor:
        return self.draws[codes]
