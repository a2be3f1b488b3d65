"""What is attacked: a classifier, its clean inputs and a criterion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import torch
from torch import Tensor

from bugfool.attack.criterion import Criterion, gain_for
from bugfool.attack.overlay import Overlay
from bugfool.attack.transformations import EXACT, Transformations
from bugfool.classifiers.base import Classifier
from bugfool.core.errors import InputError, stopping

_TEST_STEP = 0.01  # as a root mean square: more than any rounding to 8 bits
_RANDOM_STEPS = 2


def logits_as_saved(
    classifier: Classifier,
    overlay: Overlay,
    input_ids: Tensor,
    patches: Tensor,
    poses: Tensor,
    transformations: Transformations = EXACT,
) -> Tensor:
    """The verdict on stored patches, rendered and rounded as when saved, under one EOT sample each."""
    chunks = zip(input_ids.split(16), patches.split(16), poses.split(16), strict=True)
    return torch.cat(
        [classifier.classify(overlay.decode(transformations.sample(overlay, *c))) for c in chunks]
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
    """Each clean input is a problem of its own, unless one `universal` patch must fool them all.

    The overlay and the criterion stay on the CPU, where examples are rendered.
    """

    classifier: Classifier
    overlay: Overlay
    criterion: Criterion
    clean_logits: Tensor
    transformations: Transformations
    medium: Mapping[str, Transformations]  # those of each name
    tuned: Callable[[], Classifier]  # fetches the classifier's once, since that compares all weights
    first_pass: int  # the classifier's count when the task began
    label: int | None = None  # the true class, if the user gave one
    universal: bool = False
    surrogate: Classifier | None = None  # a model whose gradients a black-box attack may borrow
    _gradients: dict[int, Tensor | NoGradient] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        overlay: Overlay,
        target: int | Tensor | None,
        medium: Mapping[str, Transformations],
        conditions: str,
        label: int | Tensor | None = None,
    ) -> "Task":
        """Without a target, any class but the true `label` will do, or else any but the clean input's."""
        if torch.is_inference_mode_enabled():
            raise InputError("an attack needs gradients: call it outside torch.inference_mode()")
        if target is not None and label is not None and (torch.as_tensor(target) == label).all():
            raise InputError("the target is the true class, and to get that is no attack")
        # A model that only answers queries may charge for each, so its first attack pays for its probes.
        first_pass, classifier.unbilled = classifier.passes - classifier.unbilled, 0
        logits, named = (
            classifier.classify(overlay.decode(overlay.clean)),
            label if target is None else target,
        )
        classes = logits.argmax(dim=1) if named is None else torch.as_tensor(named).expand(len(logits))
        criterion = Criterion(classes, target is not None, gain_for(logits, classifier.reader.probe_logits))
        stated = label if isinstance(label, int) else None
        tuned = cache(lambda: classifier.tuned)
        return cls(
            classifier, overlay, criterion, logits, medium[conditions], medium, tuned, first_pass, stated
        )

    @property
    def problems(self) -> int:
        return 1 if self.universal else len(self.clean_logits)

    @property
    def survival_transformations(self) -> Transformations:
        """Exact examples have their survival measured as digital ones."""
        return self.medium["digital"] if self.transformations.is_exact else self.transformations

    def under(self, conditions: str) -> "Task":
        return replace(self, transformations=self.medium[conditions])

    def subset(self, input_ids: Tensor) -> "Task":
        known = {
            new: self._gradients[old] for new, old in enumerate(input_ids.tolist()) if old in self._gradients
        }
        return replace(
            self,
            overlay=self.overlay.subset(input_ids),
            criterion=replace(self.criterion, classes=self.criterion.classes[input_ids]),
            clean_logits=self.clean_logits[input_ids],
            _gradients=known,
        )

    def already_adversarial(self) -> Tensor:
        return self.criterion.margin(self.clean_logits, torch.arange(len(self.clean_logits))) > 0

    def logits_as_saved(
        self, input_ids: Tensor, patches: Tensor, poses: Tensor, transformations: Transformations = EXACT
    ) -> Tensor:
        return logits_as_saved(self.classifier, self.overlay, input_ids, patches, poses, transformations)

    def gradient(self, input_id: int = 0) -> Tensor:
        """Of the loss, on a clean input. Refuses a model that has none."""
        if input_id not in self._gradients:
            try:
                self._gradients[input_id] = self._gradient(torch.tensor([input_id]))
            except NoGradient as error:
                self._gradients[input_id] = error
        if isinstance(found := self._gradients[input_id], NoGradient):
            raise found
        return found

    def gradient_helps(self, input_id: int) -> bool:
        """Whether a step along it gains far more than random steps as long: a test of gradient masking."""
        step = self.gradient(input_id) * _TEST_STEP / self.gradient(input_id).square().mean().sqrt()
        steps = torch.stack([step, *(step * torch.randn_like(step).sign() for _ in range(_RANDOM_STEPS))])
        moved = self.overlay.decode(self.overlay.clean[input_id]) + torch.cat([steps, -steps])
        losses = self.criterion.loss(self.classifier.classify(moved), torch.full((len(moved),), input_id))
        gains = losses[: len(steps)] - losses[len(steps) :]
        return bool(gains[0] > 3 * gains[1:].square().mean().sqrt())

    @torch.enable_grad()
    def _gradient(self, row: Tensor) -> Tensor:
        tuned = self.tuned()
        if not tuned.has_gradient:
            raise NoGradient(f"{tuned.name} gives no gradient")
        if tuned.reader.underflows(-replace(self.criterion, gain=1).loss(self.clean_logits[row], row)):
            raise Saturated(f"{tuned.name} gives saturated probabilities, with no gradient", "return logits")
        clean = self.overlay.decode(self.overlay.clean[row]).to(tuned.device).requires_grad_()
        loss = self.criterion.loss(tuned(clean).cpu(), row).sum()
        try:
            with stopping(tuned.name, torch.OutOfMemoryError):
                (slope,) = torch.autograd.grad(loss, clean)
        except RuntimeError as error:
            raise NoGradient(f"{tuned.name} gives no gradient") from error
        if not slope.isfinite().all():
            raise NoGradient(f"{tuned.name} gives a gradient that is NaN or infinite")
        if not slope.any():
            raise NoGradient(f"{tuned.name} gives no gradient: it is zero everywhere")
        return slope[0].cpu()
