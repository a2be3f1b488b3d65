"""What the classifier should say, and how far it is from saying it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

# A lead this small could be lost on another processor or in another batch size.
_SAFE_LEAD = 1e-3
_USUAL_RANGE = 16.0  # of an ImageNet model's logits


def gain_for(*logits: Tensor) -> float:
    """The factor that lifts a model's logits to the usual range. Small ones make it no more robust."""
    spread = max(float((each.amax(dim=1) - each.amin(dim=1)).max()) for each in logits)
    return max(1.0, _USUAL_RANGE / spread) if spread > 0 else 1.0


@dataclass(frozen=True)
class Goal:
    """For each scene, a class to reach (`targeted`) or to get away from."""

    classes: Tensor
    targeted: bool = True
    gain: float = 1.0

    def to(self, device: torch.device) -> "Goal":
        return replace(self, classes=self.classes.to(device))

    def lead(self, logits: Tensor, scenes: Tensor) -> Tensor:
        """Positive where the goal is met: the margin between the class and its best rival."""
        own, rivals = self._split(logits, scenes)
        return (own - rivals.amax(dim=1)) * self._sign

    def met(self, logits: Tensor, scenes: Tensor) -> Tensor:
        return self.lead(logits, scenes) > _SAFE_LEAD

    def log_odds(self, logits: Tensor, scenes: Tensor) -> Tensor:
        """Of the goal under the softmax. Unlike cross-entropy, its slope never fades."""
        own, rivals = self._split(logits, scenes)
        return (own - rivals.logsumexp(dim=1)) * self._sign

    def confidence(self, logits: Tensor, scenes: Tensor) -> Tensor:
        return self.log_odds(logits, scenes).sigmoid()

    @property
    def _sign(self) -> int:
        return 1 if self.targeted else -1

    def _split(self, logits: Tensor, scenes: Tensor) -> tuple[Tensor, Tensor]:
        classes, logits = self.classes[scenes][:, None], self.gain * logits
        return logits.gather(1, classes)[:, 0], logits.scatter(1, classes, -torch.inf)
