"""What the loop needs from a source of patches."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from bugfool.core.checkpoint import Parts


class Draws(NamedTuple):
    patches: Tensor
    codes: Tensor  # one row for each patch; equal rows mean the same draw
    raw: Tensor | None = None  # for the perturbation's own use in `learn`


class Trials(NamedTuple):
    """What was tried, one row for each pass."""

    scenes: Tensor
    patches: Tensor
    poses: Tensor
    codes: Tensor
    hits: Tensor
    losses: Tensor

    def select(self, rows: Tensor | slice) -> "Trials":
        return Trials(*(column[rows] for column in self))


class Perturbation(nn.Module, ABC):
    """`draw` and `learn` may be captured in a CUDA graph: they change state in place and never sync."""

    @abstractmethod
    def draw(self, batch: int, paired: Tensor) -> Draws:
        """If `paired`, the second half may repeat the first."""

    @abstractmethod
    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None: ...

    @abstractmethod
    def untouched(self, codes: Tensor) -> Tensor:
        """These draws as they would be without the attack: the control."""

    def candidates(self, trials: Trials) -> Trials:
        """Which of the latest trials are worth the passes of verifying."""
        return trials.select(trials.hits)

    def optimisers(self) -> Parts:
        return {}

    def retire(self, codes: Tensor) -> None:
        """Never draw these again: each gave its example. Called between iterations, even with none."""

    def restart(self) -> None:
        """Forget what was learnt."""
