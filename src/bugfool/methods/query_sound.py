"""`query` for sound: song and start, then gain, from scores alone."""

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.loop import UNWATCHED, Watch, run_attack
from bugfool.attack.method import Method, log_odds_loss
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.core.settings import QuerySoundSettings
from bugfool.generators.disguises import Disguise
from bugfool.methods.search import Search, SearchedPlaces
from bugfool.methods.song import CELLS, song_norm, with_gain

_RATE = 0.4


class GainSearch(Search):
    """A change is a smooth gain over time and frequency. Most songs never work, so it scouts longer."""

    SCOUTING, SETTLING = 64, 80

    def __init__(self, disguise: Disguise, size: int, norm: float) -> None:
        super().__init__(disguise, size, 1, torch.zeros(1, *CELLS))
        self.norm = norm

    def patches(self, draws: Tensor, changes: Tensor) -> Tensor:
        return self.norm * with_gain(draws, changes)

    def untouched(self, codes: Tensor) -> Tensor:
        return self.norm * F.normalize(self.draws[codes], dim=1)

    def direction(self) -> Tensor:
        return (
            _RATE
            * F.interpolate(torch.randn(1, 1, *torch.randint(3, 17, (2,)).tolist()), CELLS, mode="bilinear")[
                0
            ]
        )

    def bounded(self, change: Tensor) -> Tensor:
        return change.clamp(-1, 1)


def attack(task: Task, settings: QuerySoundSettings, disguise: Disguise, watch: Watch = UNWATCHED) -> Result:
    """For a `song_task`."""
    return run_attack(task, settings, lambda: assemble(task, settings, disguise), watch)


def assemble(task: Task, settings: QuerySoundSettings, disguise: Disguise) -> Method:
    search = GainSearch(disguise, task.overlay.size, song_norm(task, settings.snr))
    facts = {"items": disguise.items}
    return Method(search, SearchedPlaces(search), log_odds_loss, scores_only=True, facts=facts)
