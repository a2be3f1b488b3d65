"""`query` for pictures: base patch, place and angle, then markings, from scores alone."""

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.task import Task
from bugfool.attacks.markings import Markings, rms
from bugfool.attacks.random_search import RandomSearch
from bugfool.classifiers.base import Classifier
from bugfool.core.jitter import blurred
from bugfool.core.settings import QuerySettings
from bugfool.generators.disguises import Disguise, Square

_GUIDED_SHARE = 0.7
_SQUARE_GAIN = 5  # a free square's change may saturate every pixel


class PatchSearch(RandomSearch):
    """A change is a texture. It moves along smooth random spots, or mostly along a surrogate's gradients."""

    Settings = QuerySettings

    def __init__(self, task: Task, settings: QuerySettings, disguise: Disguise) -> None:
        super().__init__(task, settings, disguise, torch.zeros(3, settings.size, settings.size))
        self.markings = Markings(settings.texture, self.bases)
        self.task, self.surrogate = task, task.surrogate and task.surrogate.tuned
        self.facts["guide"] = task.surrogate and task.surrogate.name

    def patches(self, bases: Tensor, changes: Tensor) -> Tensor:
        if isinstance(self.disguise, Square):
            return torch.cat([(bases[:, :3] + _SQUARE_GAIN * changes).clamp(0, 1), bases[:, 3:]], dim=1)
        return self.markings(bases, changes, torch.zeros(()))

    def direction(self) -> Tensor:
        settings = self.settings
        if self.surrogate and torch.rand(()) <= _GUIDED_SHARE:
            texture = self._borrowed(self.surrogate)
        else:
            cells = round(settings.coarsest * (settings.finest / settings.coarsest) ** float(torch.rand(())))
            spots = torch.randn(1, 3, cells, cells) + torch.randn(1, 1, cells, cells)
            texture = F.interpolate(spots, settings.size, mode="bicubic")[0]
        return settings.rate * texture / rms(texture)

    def projected(self, change: Tensor) -> Tensor:
        return change / (rms(change) / self.settings.epsilon).clamp_min(1)

    def _borrowed(self, surrogate: Classifier) -> Tensor:
        """Of a random weighting of its outputs (Tashiro et al. 2020), plus the loss if classes are shared."""
        task, best, first = self.task, self.best, torch.tensor([0])
        change = best.change[None].clone().requires_grad_()
        picture = task.overlay(
            first, self.patches(self.bases[best.base][None], change), task.overlay.poses(best.pose[None])
        )
        resized = F.interpolate(picture, surrogate.shape[1:], mode="bilinear", antialias=True)
        logits = surrogate(resized.to(surrogate.device)).cpu()
        aim = F.normalize(torch.randn_like(logits[0]), dim=0) @ logits[0]
        if surrogate.labels == task.classifier.labels:
            aim = aim - task.criterion.loss(logits, first)[0]
        return blurred(torch.autograd.grad(aim, change)[0], torch.tensor(0.8))[0]
