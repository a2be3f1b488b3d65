"""Base patches that wait their turn."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.pictures import premultiplied
from bugfool.generators.disguises import Disguise


class Reserve(nn.Module):
    """Gives the waiting patch most like the one that leaves, for which a texture must change least.

    It is refilled only when empty, so that all get a turn.
    """

    def __init__(self, disguise: Disguise, size: int, count: int) -> None:
        super().__init__()
        self.disguise, self.size, self.count = disguise, size, count
        self.set_extra_state(torch.zeros(0, 4, size, size))

    def most_like(self, leaving: Tensor) -> Tensor:
        if not self.waiting:
            self.set_extra_state(self.disguise.draw(self.count, self.size))
        distances = (self.thumbnails[self.waiting] - _thumbnails(leaving[None].cpu())).norm(dim=1)
        return self.bases[self.waiting.pop(int(distances.argmin()))]

    def get_extra_state(self) -> Tensor:
        return self.bases[self.waiting]

    def set_extra_state(self, state: Tensor) -> None:
        self.bases, self.thumbnails, self.waiting = state, _thumbnails(state).cpu(), list(range(len(state)))


def _thumbnails(bases: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(premultiplied(bases[..., ::2, ::2]), 16).flatten(1)
