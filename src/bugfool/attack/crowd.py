"""The rows of a batch as independent attacks, each on a clean input of its own."""

import torch
from torch import Tensor

from bugfool.attack.method import Method
from bugfool.attack.perturbation import Draws, Perturbation
from bugfool.attack.placement import Placement

Members = dict[int, Method]  # by scene


class Crowd(Perturbation):
    """Gives `batch` rows to each member. Members may come and go between iterations."""

    def __init__(self, members: Members) -> None:
        super().__init__()
        self.members = members

    def draw(self, batch: int, paired: Tensor) -> Draws:
        self.own = [m.perturbation.draw(batch, m.placement.wants_pairs()) for m in self.members.values()]
        return Draws(torch.cat([own.patches for own in self.own]), torch.cat([own.codes for own in self.own]))

    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None:
        if losses.requires_grad:
            (slopes,) = torch.autograd.grad(losses.sum(), draws.patches)
        for number, (member, own) in enumerate(zip(self.members.values(), self.own, strict=True)):
            rows = slice(number * len(own.codes), (number + 1) * len(own.codes))
            own_losses = losses[rows].detach()
            if losses.requires_grad:
                # The same value and gradient, so that one backward pass through the model serves all.
                own_losses = own_losses + ((own.patches - own.patches.detach()) * slopes[rows]).flatten(
                    1
                ).sum(1)
            member.perturbation.learn(own, own_losses, leads[rows])

    def untouched(self, codes: Tensor) -> Tensor:
        raise TypeError("a code has a meaning only to the member that drew it")


class CrowdPlaces(Placement):
    def __init__(self, members: Members) -> None:
        super().__init__(torch.zeros(1))
        self.members = members

    def propose(self, batch: int) -> Tensor:
        return torch.cat([member.placement.propose(batch) for member in self.members.values()])

    def scenes(self, batch: int, count: int) -> Tensor:
        return torch.tensor(list(self.members), device=self.mean.device).repeat_interleave(batch)

    def learn(self, units: Tensor, rewards: Tensor) -> None:
        count = len(self.members)
        for member, *own in zip(self.members.values(), units.chunk(count), rewards.chunk(count), strict=True):
            member.placement.learn(*own)
