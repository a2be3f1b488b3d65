"""Giving up on an attack that cannot succeed within its budget."""

import torch
from torch import Tensor

_WINDOW = 16  # trials


class Trend:
    """Extends the rise between each problem's last two windows of margins. Real progress only slows down."""

    def __init__(self, problems: int) -> None:
        self.sums = torch.zeros(problems, 3)  # of 1, the margin and its square, in the open window
        self.previous, self.windows = torch.zeros(problems), torch.zeros(problems)

    def hopeless(self, problems: Tensor, margins: Tensor, spare: Tensor) -> Tensor:
        """Record these trials, and say which problems cannot reach a margin of 0 in their `spare` passes."""
        self.sums.index_add_(0, problems, torch.stack([margins**0, margins, margins**2], dim=1))
        count, total, squares = self.sums.T
        if not (full := count >= _WINDOW).any():
            return full
        mean = total / count
        error = (2 * (squares / count - mean**2).clamp_min(0) / count).sqrt()  # EOT makes margins noisy
        reach = mean + (mean - self.previous + error).clamp_min(0) * spare / count
        self.previous, self.windows = mean.where(full, self.previous), self.windows + full
        self.sums[full] = 0
        return full & (self.windows > 1) & (reach < 0)
