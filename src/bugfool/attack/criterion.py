"""What counts as adversarial. No other code knows what a model's outputs mean."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

_LEAST_MARGIN = 1e-3  # a smaller one could be lost on another processor, or in another batch size
_USUAL_RANGE = 16.0  # of an ImageNet model's logits


def gain_for(*logits: Tensor) -> float:
    """The factor that lifts a model's logits to the usual range. Small ones make it no more robust."""
    spread = max(float((each.amax(dim=1) - each.amin(dim=1)).max()) for each in logits)
    return max(1.0, _USUAL_RANGE / spread) if spread > 0 else 1.0


@dataclass(frozen=True)
class Criterion:
    """For each clean input, a class to reach (`targeted`) or to leave. `input_ids` say whose each row is."""

    classes: Tensor
    targeted: bool = True
    gain: float = 1.0

    def to(self, device: torch.device) -> "Criterion":
        return replace(self, classes=self.classes.to(device))

    def margin(self, logits: Tensor, input_ids: Tensor) -> Tensor:
        """Between the class and its best rival (Carlini and Wagner 2017). Positive where adversarial."""
        own, rivals = self._split(logits, input_ids)
        return (own - rivals.amax(dim=1)) * self._sign

    def is_adversarial(self, logits: Tensor, input_ids: Tensor) -> Tensor:
        return self.margin(logits, input_ids) > _LEAST_MARGIN

    def loss(self, logits: Tensor, input_ids: Tensor) -> Tensor:
        """Minus the log-odds of success under the softmax. Unlike cross-entropy, its slope never fades."""
        own, rivals = self._split(logits, input_ids)
        return (rivals.logsumexp(dim=1) - own) * self._sign

    def confidence(self, logits: Tensor, input_ids: Tensor) -> Tensor:
        return (-replace(self, gain=1).loss(logits, input_ids)).sigmoid()

    @property
    def _sign(self) -> int:
        return 1 if self.targeted else -1

    def _split(self, logits: Tensor, input_ids: Tensor) -> tuple[Tensor, Tensor]:
        classes, logits = self.classes[input_ids][:, None], self.gain * logits
        return logits.gather(1, classes)[:, 0], logits.scatter(1, classes, -torch.inf)
