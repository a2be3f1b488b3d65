"""What is attacked: a classifier, its clean inputs and a goal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from bugfool.attack.conditions import EXACT, Conditions
from bugfool.attack.goal import Goal
from bugfool.attack.meter import Meter
from bugfool.attack.overlay import Overlay
from bugfool.classifiers.base import Classifier
from bugfool.core.errors import InputError


def logits_as_saved(
    classifier: Classifier,
    overlay: Overlay,
    scenes: Tensor,
    patches: Tensor,
    poses: Tensor,
    conditions: Conditions = EXACT,
) -> Tensor:
    """The verdict on stored patches, rendered and rounded as they are when saved, in one view each."""
    chunks = zip(scenes.split(16), patches.split(16), poses.split(16), strict=True)
    return torch.cat(
        [classifier.classify(overlay.decode(conditions.view(overlay, *chunk))) for chunk in chunks]
    )


class NoGradient(InputError):
    """The model gives no gradient that an attack could follow."""

    def __init__(self, reason: str, advice: str = "--method query needs none") -> None:
        super().__init__(f"{reason}; {advice}")
        self.reason = reason


class Saturated(NoGradient):
    """Its scores are of no more use than its gradient, and the cure is simple."""


@dataclass(frozen=True)
class Task:
    """The overlay and the goal stay on the CPU, where examples are rendered."""

    classifier: Classifier
    overlay: Overlay
    goal: Goal
    clean_logits: Tensor
    conditions: Conditions
    survival_conditions: Conditions
    meter: Meter

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        overlay: Overlay,
        target: int | None,
        medium: Mapping[str, Conditions],
        conditions: str,
    ) -> "Task":
        """Without a target, the goal is any class but the one that each clean input gets.

        `medium` has the conditions of each name. Exact examples have their survival measured as digital ones.
        """
        if torch.is_inference_mode_enabled():
            raise InputError("an attack needs gradients: call it outside torch.inference_mode()")
        meter = Meter(classifier)
        logits = classifier.classify(overlay.decode(overlay.scenes))
        classes = logits.argmax(dim=1) if target is None else torch.full((len(logits),), target)
        goal, survival = (
            Goal(classes, targeted=target is not None),
            "digital" if conditions == "exact" else conditions,
        )
        return cls(classifier, overlay, goal, logits, medium[conditions], medium[survival], meter)

    def only(self, scene: int) -> "Task":
        row = slice(scene, scene + 1)
        goal = Goal(self.goal.classes[row], self.goal.targeted)
        return replace(self, overlay=self.overlay.only(scene), goal=goal, clean_logits=self.clean_logits[row])

    def already_met(self) -> Tensor:
        return self.goal.lead(self.clean_logits, torch.arange(len(self.clean_logits))) > 0

    def logits_as_saved(
        self, scenes: Tensor, patches: Tensor, poses: Tensor, conditions: Conditions = EXACT
    ) -> Tensor:
        return logits_as_saved(self.classifier, self.overlay, scenes, patches, poses, conditions)

    def holds_as_delivered(self, scene: Tensor, patch: Tensor, pose: Tensor) -> bool:
        """Whether one example also meets the goal from its other files."""
        for stored in self.conditions.delivered(self.overlay, int(scene), patch, pose):
            logits = self.classifier.classify(self.overlay.as_saved(self.overlay.decode(stored[None])))
            if not self.goal.met(logits, scene[None]):
                return False
        return True

    def require_gradient(self) -> None:
        self.sensitivity  # noqa: B018

    @cached_property
    def sensitivity(self) -> Tensor:
        """The loss's absolute gradient on the first clean input. Refuses a model that has none."""
        tuned, first = self.classifier.tuned, torch.zeros(1, dtype=torch.long)
        log_odds = self.goal.log_odds(self.clean_logits, torch.arange(len(self.clean_logits)))
        if not tuned.has_gradient:
            raise NoGradient(f"{tuned.name} gives no gradient")
        if tuned.reader.underflows(log_odds):
            raise Saturated(f"{tuned.name} gives saturated probabilities, with no gradient", "return logits")
        scene = self.overlay.decode(self.overlay.scenes[:1]).to(tuned.device).requires_grad_()
        aim = self.goal.log_odds(tuned(scene).cpu(), first).sum()
        try:
            (slope,) = torch.autograd.grad(aim, scene)
        except RuntimeError as error:
            raise NoGradient(f"{tuned.name} gives no gradient") from error
        if not slope.isfinite().all():
            raise NoGradient(f"{tuned.name} gives a gradient that is NaN or infinite")
        if not slope.any():
            raise NoGradient(f"{tuned.name} gives no gradient: it is zero everywhere")
        return slope[0].abs().cpu()
