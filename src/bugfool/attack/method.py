"""What a method hands to the loop."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from bugfool.attack.goal import Goal
from bugfool.attack.perturbation import Perturbation
from bugfool.attack.placement import Placement

Loss = Callable[[Goal, Tensor, Tensor], Tensor]  # of a goal, logits and their scenes


@dataclass(frozen=True)
class Method:
    perturbation: Perturbation
    placement: Placement
    loss: Loss
    patience: float = float("inf")  # iterations without an example before starting afresh
    train_on: bool = False  # a patch for any place is offered only once it works at most
    scores_only: bool = False  # it needs no gradient, and each trial is a query of the model itself
    facts: dict[str, Any] = field(default_factory=dict)  # about its disguise, for the record


def log_odds_loss(goal: Goal, logits: Tensor, scenes: Tensor) -> Tensor:
    return -goal.log_odds(logits, scenes)


def hinge_loss(confidence: float) -> Loss:
    return lambda goal, logits, scenes: (confidence - goal.lead(logits, scenes) / goal.gain).relu()
