"""When a patch is adversarial under nearly every EOT sample."""

import torch
from torch import Tensor, nn

_MEMORY = 12  # samples


class Margins(nn.Module):
    """The running mean and spread of each patch's margin. They tell more than a count of hits."""

    sums: Tensor  # of 1, the margin and its square, each fading with every sample

    def __init__(self, patches: int) -> None:
        super().__init__()
        self.register_buffer("sums", torch.zeros(patches, 3))

    def record(self, ids: Tensor, margins: Tensor) -> None:
        added = torch.zeros_like(self.sums).index_add_(
            0, ids, torch.stack([margins**0, margins, margins**2], dim=1)
        )
        self.sums.mul_((1 - 1 / _MEMORY) ** added[:, :1]).add_(added)

    @property
    def mean(self) -> Tensor:
        return self.sums[:, 1] / self.sums[:, 0].clamp_min(1e-6)

    def safe(self, deviations: float) -> Tensor:
        """Whether the mean of enough samples lies this many standard deviations above 0."""
        samples = self.sums[:, 0]
        spread = (self.sums[:, 2] / samples.clamp_min(1e-6) - self.mean**2).clamp_min(0).sqrt()
        return (samples > _MEMORY / 2) & (self.mean > deviations * spread.clamp_min(1e-6))

    def forget(self, ids: Tensor) -> None:
        self.sums[ids] = 0
