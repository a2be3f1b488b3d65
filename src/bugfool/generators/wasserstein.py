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
    attack_weight: float  # alpha in Equation 4
    confidence: float  # the lead at which the attack's hinge loss ends


class Imitator(nn.Module):
    """A generator that a WassersteinGame can train."""

    def latents(self, count: int) -> Tensor:
        raise NotImplementedError

    def as_patch(self, samples: Tensor, size: int) -> Tensor:
        """What an overlay of this `size` takes."""
        raise NotImplementedError

    def for_critic(self, samples: Tensor) -> Tensor:
        """What the critic sees. The gradient penalty is taken in these units."""
        return samples

    def facts(self) -> dict[str, int]:
        """What a result's record says about this network."""
        return {}


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """How far the critic's slope is from 1, at random points between real and fake."""
    between = torch.lerp(real, fake, uniform(real, 0, 1)).detach().requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).square().mean()


class WassersteinGame[Generator: Imitator](nn.Module):
    """A generator, its critic and their optimisers. `real` draws a batch on their device."""

    items: int | None = None  # it serves as a disguise

    def __init__(
        self, generator: Generator, critic: nn.Module, real: Callable[[int], Tensor], rules: Rules
    ) -> None:
        super().__init__()
        self.generator, self.critic, self.real, self.rules = generator, critic, real, rules
        self.generator_optimiser = adam(generator.parameters(), rules.generator_rate, rules.betas)
        self.critic_optimiser = adam(critic.parameters(), rules.critic_rate, rules.betas)

    def draw(self, count: int, size: int) -> Tensor:
        return self.generator.as_patch(self.generator(self.generator.latents(count)), size)

    def optimisers(self) -> Parts:
        return {"generator optimiser": self.generator_optimiser, "critic optimiser": self.critic_optimiser}

    def play(self, samples: Tensor, extra_loss: Tensor | float = 0.0) -> dict[str, Tensor]:
        """Train the critic, then the generator that made `samples` (Algorithm 1, first and third part)."""
        fake = self.generator.for_critic(samples)
        # The generator has not moved since it made `fake`, so that batch serves once.
        measures = self.train_critic(fake.detach())
        for _ in range(self.rules.critic_steps - 1):
            measures = self.train_critic(self.sample(len(fake)))
        descend(self.generator_optimiser, extra_loss - self.critic(fake).mean())
        return measures

    def train_critic(self, fake: Tensor) -> dict[str, Tensor]:
        real = self.real(len(fake))
        of_real, of_fake = self.critic(torch.cat([real, fake])).chunk(2)
        distance = of_real.mean() - of_fake.mean()
        penalty = gradient_penalty(self.critic, real, fake)
        descend(self.critic_optimiser, self.rules.penalty_weight * penalty - distance)
        return {"Wasserstein distance": distance.detach(), "gradient penalty": penalty.detach()}

    @torch.no_grad()
    def sample(self, count: int) -> Tensor:
        return self.generator.for_critic(self.generator(self.generator.latents(count)))

    def pretrain(self, steps: int, batch: int, checkpoint: Checkpoint | None = None) -> pd.DataFrame:
        device = next(self.parameters()).device
        step = captured(lambda: self.play(self.generator(self.generator.latents(batch))), device)
        return train(lambda _: step(), steps, {"game": self, **self.optimisers()}, device, checkpoint)
