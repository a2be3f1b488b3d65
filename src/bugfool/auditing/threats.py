"""What an audit tries, at one size: moths on pictures, or birdsong behind clips."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from bugfool.attack.base import Attack
from bugfool.attack.paste import Paste
from bugfool.attack.task import Task
from bugfool.attacks.registry import PICTURE_ATTACKS, SOUND_ATTACKS
from bugfool.attacks.tasks import song_task
from bugfool.classifiers.base import Classifier, SoundClassifier
from bugfool.core.device import seeded
from bugfool.core.settings import AuditSettings
from bugfool.generators.disguises import Disguise, Stock
from bugfool.transforms.camera import picture_transformations

_STOCK = 64


@dataclass(frozen=True)
class Threat:
    """`name` is the size as the user gave it, and `amount` the same in pixels or in decibels below a clip."""

    classifier: Classifier  # with any defence
    name: str
    amount: float
    settings: AuditSettings
    source: Disguise
    judge: Callable[[Tensor], Tensor] | None  # says whether each stored patch is natural

    @property
    def hears(self) -> bool:
        return isinstance(self.classifier, SoundClassifier)

    @property
    def strength(self) -> float:
        return -self.amount if self.hears else self.amount

    @property
    def attacks(self) -> dict[str, type[Attack]]:
        registry = SOUND_ATTACKS if self.hears else PICTURE_ATTACKS
        return {name: kind for name, kind in registry.items() if kind.in_audits}

    @cached_property
    def disguise(self) -> Disguise:
        with seeded(self.settings.seed, self.classifier.device):
            return self.source if self.hears else Stock(self.source, _STOCK, int(self.amount))

    def task(self, inputs: Tensor, known: Task | None = None) -> Task:
        """Under `exact`. A `known` task of these inputs lends its clean answers and gradients."""
        model = self.classifier
        if isinstance(model, SoundClassifier):
            return known or song_task(model, inputs, self.settings.target, "exact")
        overlay = Paste(inputs, int(self.amount), grey=getattr(model, "channels", 3) == 1)
        if known:
            return replace(known, overlay=overlay)
        return Task.of(model, overlay, self.settings.target, picture_transformations(), "exact")

    def options(self, conditions: str) -> dict[str, Any]:
        """What every attack is told."""
        return {"examples": 1, "conditions": conditions, "snr" if self.hears else "size": self.amount}

    def disguised(self, task: Task) -> Tensor:
        """Each input under a fixed base patch at a fixed place, as stored values."""
        overlay, count, disguise = task.overlay, len(task.overlay.clean), self.disguise
        with seeded(0, self.classifier.device):
            patches = overlay.encode(disguise.draw(count, overlay.size).cpu())
            return overlay.render(torch.arange(count), patches, overlay.random_poses(count))
