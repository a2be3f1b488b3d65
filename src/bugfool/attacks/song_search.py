"""`query` for sound: song and start, then gain, from scores alone."""

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.task import Task
from bugfool.attacks.random_search import RandomSearch
from bugfool.attacks.song import CELLS, at_level, song_norms, with_gain
from bugfool.core.settings import SoundSettings
from bugfool.generators.disguises import Disguise

_STEP = 0.4


class SongSearch(RandomSearch):
    """A change is a smooth gain over time and frequency. Most songs never work, so it explores longer."""

    Settings = SoundSettings
    EXPLORING, PLACING = 64, 80

    def __init__(self, task: Task, settings: SoundSettings, disguise: Disguise) -> None:
        super().__init__(task, settings, disguise, torch.zeros(1, *CELLS))
        self.norm = float(song_norms(task, settings.snr))

    def patches(self, bases: Tensor, changes: Tensor) -> Tensor:
        return self.norm * with_gain(bases, changes)

    def base_patches(self, ids: Tensor) -> Tensor:
        return at_level(self.bases[ids], self.norm)

    def direction(self) -> Tensor:
        cells = torch.randn(1, 1, *torch.randint(3, 17, (2,)).tolist())
        return _STEP * F.interpolate(cells, CELLS, mode="bilinear")[0]

    def projected(self, change: Tensor) -> Tensor:
        return change.clamp(-1, 1)
