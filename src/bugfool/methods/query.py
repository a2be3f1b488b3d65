"""`query` for pictures: draw, place and angle, then markings, from scores alone."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.loop import UNWATCHED, Watch, run_attack
from bugfool.attack.method import Method, log_odds_loss
from bugfool.attack.overlay import Overlay
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.jitter import blurred
from bugfool.core.settings import QuerySettings
from bugfool.generators.disguises import Disguise
from bugfool.methods.markings import Markings, rms
from bugfool.methods.search import Search, SearchedPlaces

_GUIDED_SHARE = 0.7


class MarkingSearch(Search):
    """A change is a texture. It moves along smooth random spots."""

    def __init__(self, disguise: Disguise, settings: QuerySettings) -> None:
        super().__init__(disguise, settings.size, 3, torch.zeros(3, settings.size, settings.size))
        self.settings, self.markings = settings, Markings(settings.texture, self.draws)

    def patches(self, draws: Tensor, changes: Tensor) -> Tensor:
        return self.markings(draws, changes, torch.ones(()))

    def untouched(self, codes: Tensor) -> Tensor:
        return self.draws[codes]

    def direction(self) -> Tensor:
        cells = round(
            self.settings.coarsest * (self.settings.finest / self.settings.coarsest) ** float(torch.rand(()))
        )
        spots = torch.randn(1, 3, cells, cells) + torch.randn(1, 1, cells, cells)
        return self._as_step(F.interpolate(spots, self.size, mode="bicubic")[0])

    def _as_step(self, texture: Tensor) -> Tensor:
        return self.settings.rate * texture / rms(texture)

    def bounded(self, change: Tensor) -> Tensor:
        return change / (rms(change) / self.settings.epsilon).clamp_min(1)


class GuidedSearch(MarkingSearch):
    """Mostly along the gradients of a borrowed model, whose passes cost no queries."""

    def __init__(
        self,
        disguise: Disguise,
        settings: QuerySettings,
        overlay: Overlay,
        guide: ImageClassifier,
        aim: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__(disguise, settings)
        self.overlay, self.guide, self.aim = overlay, guide.tuned, aim

    def direction(self) -> Tensor:
        if torch.rand(()) > _GUIDED_SHARE:
            return super().direction()
        best, change = self.best, self.best.change[None].clone().requires_grad_()
        patch = self.patches(self.draws[best.draw][None], change)
        picture = self.overlay(torch.tensor([0]), patch, self.overlay.poses(best.units[None]))
        resized = F.interpolate(picture, self.guide.shape[1:], mode="bilinear", antialias=True)
        (slope,) = torch.autograd.grad(self.aim(self.guide(resized.to(self.guide.device))[0].cpu()), change)
        return self._as_step(blurred(slope, torch.tensor(0.8))[0])


def attack(
    task: Task,
    settings: QuerySettings,
    disguise: Disguise,
    guide: ImageClassifier | None = None,
    watch: Watch = UNWATCHED,
) -> Result:
    return run_attack(task, settings, lambda: assemble(task, settings, disguise, guide), watch)


def assemble(
    task: Task, settings: QuerySettings, disguise: Disguise, guide: ImageClassifier | None
) -> Method:
    search = (
        GuidedSearch(
            disguise,
            settings,
            task.overlay,
            guide,
            partial(_aim, task, guide.labels == task.classifier.labels),
        )
        if guide
        else MarkingSearch(disguise, settings)
    )
    facts = {"items": disguise.items, "guide": guide and guide.name}
    return Method(search, SearchedPlaces(search), log_odds_loss, scores_only=True, facts=facts)


def _aim(task: Task, same_classes: bool, logits: Tensor) -> Tensor:
    """A random weighting of the outputs (Tashiro et al. 2020), plus the goal if the classes are shared."""
    varied = F.normalize(torch.randn_like(logits), dim=0) @ logits
    return varied + task.goal.log_odds(logits[None], torch.tensor([0]))[0] if same_classes else varied
