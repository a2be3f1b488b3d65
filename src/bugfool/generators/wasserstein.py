"""WGAN-GP (Gulrajani et al. 2017), as pretraining and the `paper` attack both play it."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor, nn

from bugfool.core.checkpoint import Checkpoint, Parts
from bugfool.core.jitter import uniform
from bugfool.core.training import train
from bugfool.core.tuning import adam, captured, descend


@dataclass(frozen=True)
class Rules:
    generator_rate: float
    critic_rate: float
    betas: tuple[float, float]
    penalty_weight: float
    critic_steps: int


class Imitator(nn.Module):
    """A generator that a WassersteinGame can train."""

    def latents(self, count: int) -> Tensor:
        raise NotImplementedError

    def as_patch(self, samples: Tensor) -> Tensor:
        """What an overlay takes, from what the critic sees."""
        raise NotImplementedError


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """How far the critic's slope is from 1, at random points between real and fake."""
    between = torch.lerp(real, fake, uniform(real, 0, 1)).detach().requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).square().mean()


class WassersteinGame(nn.Module):
    """A generator, its critic and their optimisers. `real` draws a batch on their device."""

    def __init__(
        self, generator: Imitator, critic: nn.Module, real: Callable[[int], Tensor], rules: Rules
    ) -> None:
        super().__init__()
        self.generator, self.critic, self.real, self.rules = generator, critic, real, rules
        self.generator_optimiser = adam(generator.parameters(), rules.generator_rate, rules.betas)
        self.critic_optimiser = adam(critic.parameters(), rules.critic_rate, rules.betas)

    def optimisers(self) -> Parts:
        return {"generator optimiser": self.generator_optimiser, "critic optimiser": self.critic_optimiser}

    def play(self, fake: Tensor, extra_loss: Tensor | float = 0.0) -> dict[str, Tensor]:
        """Train the critic, then the generator that made `fake` (Algorithm 1, first and third part)."""
        for number in range(self.rules.critic_steps):
            with torch.no_grad():
                # The generator has not moved since it made `fake`, so that batch serves once.
                drawn = self.generator(self.generator.latents(len(fake))) if number else fake.detach()
                real = self.real(len(fake))
            distance = self.critic(real).mean() - self.critic(drawn).mean()
            penalty = gradient_penalty(self.critic, real, drawn)
            descend(self.critic_optimiser, self.rules.penalty_weight * penalty - distance)
        descend(self.generator_optimiser, extra_loss - self.critic(fake).mean())
        return {"Wasserstein distance": distance.detach(), "gradient penalty": penalty.detach()}

    def pretrain(self, steps: int, batch: int, checkpoint: Checkpoint | None = None) -> pd.DataFrame:
        device = next(self.parameters()).device
        step = captured(lambda: self.play(self.generator(self.generator.latents(batch))), device)
        return train(lambda _: step(), steps, {"game": self, **self.optimisers()}, device, checkpoint)
