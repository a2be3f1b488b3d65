"""PEPG: parameter-exploring policy gradients (Sehnke et al. 2010), over normalised poses from -1 to 1."""

import torch
from torch import Tensor, nn

_TINY = 1e-8


def random_poses(count: int, dimensions: int, device: torch.device | None = None) -> Tensor:
    return 2 * torch.rand(count, dimensions, device=device) - 1


class Pepg(nn.Module):
    """Symmetric sampling: the second half of a batch mirrors the first about the mean."""

    mean: Tensor
    sigma: Tensor

    def __init__(self, mean: Tensor, sigma: float) -> None:
        super().__init__()
        self.register_buffer("mean", mean.clone())
        self.register_buffer("sigma", torch.full_like(mean, sigma))

    def propose(self, batch: int) -> Tensor:
        offsets = self.sigma * torch.randn(batch // 2, len(self.mean), device=self.mean.device)
        return self.mean + torch.cat([offsets, -offsets])


class PaperPepg(Pepg):
    """The paper's rule: normalised rewards, a mean baseline, and updates to mean and sigma.

    Rewards are at most 0, which is the best reward that the normalisation needs. `rate` is for the
    sum over a batch of 64, and is scaled so that any other batch moves as far in an iteration.
    """

    def __init__(self, dimensions: int, sigma: float = 0.3, rate: float = 0.001) -> None:
        super().__init__(torch.zeros(dimensions), sigma)
        self.rate = rate

    def learn(self, poses: Tensor, rewards: Tensor) -> None:
        offsets = poses.chunk(2)[0] - self.mean
        plus, minus = rewards.chunk(2)
        baseline = rewards.mean()
        # Two successes make 0/0; such a pair says nothing, and gets no weight.
        towards = (plus - minus) / (-plus - minus).clamp_min(_TINY)
        wider = ((plus + minus) / 2 - baseline) / (-baseline).clamp_min(_TINY)
        sigma_slopes = (offsets.square() - self.sigma.square()) / self.sigma
        rate = self.rate * 64 / len(rewards)
        self.mean.add_(2 * rate * towards @ offsets).clamp_(-1, 1)
        self.sigma.add_(rate * wider @ sigma_slopes).clamp_(min=1e-3)


class RankPepg(Pepg):
    """A quicker rule: rewards are ranks, and sigma shrinks until the place is fixed."""

    def __init__(
        self, start: Tensor, sigma: float = 0.25, decay: float = 0.85, settled: float = 0.02
    ) -> None:
        super().__init__(start, sigma)
        self.first_sigma, self.decay, self.settled = sigma, decay, settled

    def learn(self, poses: Tensor, rewards: Tensor) -> None:
        offsets = poses.chunk(2)[0] - self.mean
        # Counting wins and losses gives equal rewards equal ranks.
        ranks = (rewards[:, None] - rewards).sign().sum(dim=1) / (2 * len(rewards) - 2)
        plus, minus = ranks.chunk(2)
        self.mean.add_((plus - minus) @ offsets / len(offsets)).clamp_(-1, 1)
        self.sigma.mul_(self.decay * (self.sigma > self.settled))

    def restart(self, start: Tensor) -> None:
        self.mean.copy_(start)
        self.sigma.fill_(self.first_sigma)
