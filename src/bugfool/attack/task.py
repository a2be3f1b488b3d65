"""What is attacked: a classifier, its clean inputs and a goal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from bugfool.attack.conditions import EXACT, Conditions
from bugfool.attack.goal import Goal, gain_for
from bugfool.attack.meter import Meter
from bugfool.attack.overlay import Overlay
from bugfool.classifiers.base import Classifier
from bugfool.core.errors import InputError, stopping

_TEST_STEP = 0.01  # as a root mean square: more than any rounding to 8 bits
_RANDOM_STEPS = 2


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
    label: int | None = None

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        overlay: Overlay,
        target: int | None,
        medium: Mapping[str, Conditions],
        conditions: str,
        label: int | None = None,
    ) -> "Task":
        """Without a target, the goal is any class but the true `label`, or else the clean input's.

        `medium` has the conditions of each name. Exact examples have their survival measured as digital ones.
        """
        if torch.is_inference_mode_enabled():
            raise InputError("an attack needs gradients: call it outside torch.inference_mode()")
        meter = Meter(classifier)
        logits = classifier.classify(overlay.decode(overlay.scenes))
        if label is not None and label == target:
            raise InputError("the target is the true class, and to get that is no attack")
        named = label if target is None else target
        classes = logits.argmax(dim=1) if named is None else torch.full((len(logits),), named)
        goal, survival = (
            Goal(classes, target is not None, gain_for(logits, classifier.reader.probe_logits)),
            "digital" if conditions == "exact" else conditions,
        )
        return cls(classifier, overlay, goal, logits, medium[conditions], medium[survival], meter, label)

    def only(self, scene: int) -> "Task":
        row = slice(scene, scene + 1)
        goal = replace(self.goal, classes=self.goal.classes[row])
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
        self.gradient  # noqa: B018

    @property
    def sensitivity(self) -> Tensor:
        return self.gradient.abs()

    @cached_property
    @torch.enable_grad()
    def gradient(self) -> Tensor:
        """Of the goal's log-odds, on the first clean input. Refuses a model that has none."""
        tuned, first = self.classifier.tuned, torch.zeros(1, dtype=torch.long)
        log_odds = replace(self.goal, gain=1).log_odds(
            self.clean_logits, torch.arange(len(self.clean_logits))
        )
        if not tuned.has_gradient:
            raise NoGradient(f"{tuned.name} gives no gradient")
        if tuned.reader.underflows(log_odds):
            raise Saturated(f"{tuned.name} gives saturated probabilities, with no gradient", "return logits")
        scene = self.overlay.decode(self.overlay.scenes[:1]).to(tuned.device).requires_grad_()
        aim = self.goal.log_odds(tuned(scene).cpu(), first).sum()
        try:
            with stopping(tuned.name, torch.OutOfMemoryError):
                (slope,) = torch.autograd.grad(aim, scene)
        except RuntimeError as error:
            raise NoGradient(f"{tuned.name} gives no gradient") from error
        if not slope.isfinite().all():
            raise NoGradient(f"{tuned.name} gives a gradient that is NaN or infinite")
        if not slope.any():
            raise NoGradient(f"{tuned.name} gives no gradient: it is zero everywhere")
        return slope[0].cpu()

    def gradient_helps(self) -> bool:
        """Whether a step along it gains far more than random steps as long: a test of gradient masking."""
        step = _TEST_STEP * self.gradient / self.gradient.square().mean().sqrt()
        steps = torch.stack([step, *(step * torch.randn_like(step).sign() for _ in range(_RANDOM_STEPS))])
        moved = self.overlay.decode(self.overlay.scenes[:1]) + torch.cat([steps, -steps])
        odds = self.goal.log_odds(self.classifier.classify(moved), torch.zeros(len(moved), dtype=torch.long))
        gains = odds[: len(steps)] - odds[len(steps) :]
        return bool(gains[0] > 3 * gains[1:].square().mean().sqrt())
