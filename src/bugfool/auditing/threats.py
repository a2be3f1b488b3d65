"""What an audit tries, at one size: moths on pictures, or birdsong behind clips."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from bugfool.attack.method import Method
from bugfool.attack.picture_task import picture_task
from bugfool.attack.sweep import ROWS
from bugfool.attack.task import Task
from bugfool.classifiers.base import Classifier, ImageClassifier, SoundClassifier
from bugfool.core.device import seeded
from bugfool.core.settings import (
    AuditSettings,
    FastSettings,
    FastSoundSettings,
    QuerySettings,
    QuerySoundSettings,
    RunnerSettings,
)
from bugfool.defences.defended import Defended
from bugfool.generators.disguises import Disguise, Stock
from bugfool.methods import fast, fast_sound, query, query_sound
from bugfool.methods.song import song_task

Judge = Callable[[Tensor], Tensor]  # whether each stored patch is natural

_STOCK = 64


class Threat(ABC):
    """`name` is the size as the user gave it, and `amount` the same in pixels or decibels."""

    NOUN: ClassVar[str]
    UNIT: ClassVar[str]
    UNTOUCHED_TRIALS: ClassVar[int]
    classifier: Classifier

    def __init__(
        self, name: str, amount: float, settings: AuditSettings, disguise: Disguise, judge: Judge | None
    ) -> None:
        self.name, self.amount, self.settings, self.disguise, self.judge = (
            name,
            amount,
            settings,
            disguise,
            judge,
        )
        self.common = {"examples": 1, "batch": ROWS} | settings.model_dump(
            include={"conditions", "max_passes"}
        )

    @abstractmethod
    def task(self, inputs: Tensor) -> Task: ...

    def disguised(self, task: Task) -> Tensor:
        """Each input under a fixed draw at a fixed place, as stored values."""
        overlay, count = task.overlay, len(task.overlay.scenes)
        with seeded(0, self.classifier.device):
            draws = overlay.encode(self.disguise.draw(min(count, 8), overlay.size).cpu())
            return overlay.render(
                torch.arange(count), draws[torch.arange(count) % 8], overlay.random_poses(count)
            )

    @abstractmethod
    def by_gradient(self, task: Task) -> Method:
        """For the task of one input."""

    @abstractmethod
    def by_query(self, task: Task) -> Method: ...


class PictureThreat(Threat):
    NOUN, UNIT, UNTOUCHED_TRIALS = "picture", "px", query.MarkingSearch.SETTLING
    classifier: ImageClassifier

    def __init__(
        self,
        classifier: ImageClassifier,
        name: str,
        size: int,
        settings: AuditSettings,
        disguise: Disguise,
        judge: Judge | None,
    ) -> None:
        super().__init__(name, size, settings, disguise, judge)
        self.classifier = Defended(classifier, settings.defence, size) if settings.defence else classifier
        # However short the budget, a texture reaches its full strength halfway through.
        usual = RunnerSettings()
        growth = math.log(usual.max_epsilon / usual.first_epsilon) / (settings.max_passes / 2)
        runners = RunnerSettings(epsilon_growth=min(0.25, growth), rate=max(usual.rate, min(0.1, growth)))
        self.fast = FastSettings(size=size, runners=runners, **self.common)
        self.query = QuerySettings(size=size, **self.common)

    @cached_property
    def stock(self) -> Stock:
        with seeded(self.settings.seed, self.classifier.device):
            return Stock(self.disguise, _STOCK, self.fast.size)

    def task(self, inputs: Tensor) -> Task:
        return picture_task(self.classifier, inputs, self.settings.target, self.fast)

    def by_gradient(self, task: Task) -> Method:
        return fast.assemble(task, self.fast, self.stock)

    def by_query(self, task: Task) -> Method:
        return query.assemble(task, self.query, self.stock, None)


class SoundThreat(Threat):
    NOUN, UNIT, UNTOUCHED_TRIALS = "clip", "dB", query_sound.GainSearch.SETTLING
    classifier: SoundClassifier

    def __init__(
        self,
        classifier: SoundClassifier,
        name: str,
        snr: float,
        settings: AuditSettings,
        disguise: Disguise,
        judge: Judge | None,
    ) -> None:
        super().__init__(name, snr, settings, disguise, judge)
        self.classifier = classifier
        self.fast = FastSoundSettings(snr=snr, **self.common)
        self.query = QuerySoundSettings(snr=snr, **self.common)

    def task(self, inputs: Tensor) -> Task:
        return song_task(self.classifier, inputs, self.settings.target, self.settings.conditions)

    def by_gradient(self, task: Task) -> Method:
        return fast_sound.assemble(task, self.fast, self.disguise)

    def by_query(self, task: Task) -> Method:
        return query_sound.assemble(task, self.query, self.disguise)
