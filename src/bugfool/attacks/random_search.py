"""Greedy random search over base patch, place and change, from scores alone."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bugfool.attack.base import Attack, Proposal, Trials
from bugfool.attack.task import Task
from bugfool.generators.disguises import Disguise

_BASES = 32
_CERTAIN = 80.0  # a margin that only a bare label gives
_RAISE = 0.3  # of the margin that is asked for, after an offer that did not hold
_PROGRESS = 0.15  # of the way that is left; a smaller gain does not count as one
_FLAT_AFTER = 8  # queries with one and the same score


class Guess(NamedTuple):
    base: int
    pose: Tensor
    change: Tensor


class RandomSearch(Attack):
    """A score-based black-box attack in the manner of Sparse-RS (Croce et al. 2022).

    It explores at random, then improves the best guess by pairs of opposite steps: first in its base patch
    and place, then in its change. `no_change` is the change of an unoptimised patch.
    """

    white_box = False
    EXPLORING, PLACING = 24, 48  # queries after which each stage ends
    STALLED = 120  # queries without a gain, after which it starts afresh
    margin: float  # of the best guess
    milestone: float
    age: int  # in queries
    gained_at: int
    ties: int

    def __init__(self, task: Task, settings: Any, disguise: Disguise, no_change: Tensor) -> None:
        super().__init__(task, settings, disguise)
        self.disguise, self.size, self.no_change = disguise, task.overlay.size, no_change
        self.bases = disguise.draw(_BASES, self.size).cpu()
        self.best = Guess(0, torch.zeros(len(task.overlay.pose_names)), no_change)
        self.bar = 0.0
        self._restart()

    @abstractmethod
    def patches(self, bases: Tensor, changes: Tensor) -> Tensor: ...

    @abstractmethod
    def direction(self) -> Tensor:
        """A change to add to the best guess's, and to take from it."""

    @abstractmethod
    def projected(self, change: Tensor) -> Tensor: ...

    def propose(self) -> Proposal:
        self.guesses = [guess for _ in range(self.settings.batch // 2) for guess in self._pair()]
        bases, poses, changes = zip(*self.guesses, strict=True)
        ids = torch.tensor(bases)
        return Proposal(self.patches(self.bases[ids], torch.stack(changes)), torch.stack(poses), ids)

    def update(self, proposal: Proposal, trials: Trials, gradients: Tensor) -> None:
        margin, row = trials.margins.max(dim=0)
        self.age += len(trials.margins)
        self.ties = self.ties + len(trials.margins) if bool((trials.margins == self.margin).all()) else 0
        if margin > self.margin:
            self.best, self.margin = self.guesses[int(row)], float(margin)
        if self.margin > self.milestone:
            self.milestone, self.gained_at = self.margin + _PROGRESS * abs(self.margin - self.bar), self.age

    def base_patches(self, ids: Tensor) -> Tensor:
        return self.bases[ids]

    def promising(self, trials: Trials) -> Trials:
        """EOT samples cost queries too, so each offer must beat the last one that failed."""
        margin, row = trials.margins.max(dim=0)
        if margin <= self.bar:
            return trials.select(slice(0))
        self.bar = min(_CERTAIN, float(margin) + _RAISE)
        return trials.select(row[None])

    def advance(self, trials: Trials, used: Tensor, active: Tensor) -> None:
        for base in used.tolist():
            # The next example starts from this one's place and change.
            self.bases[base] = self.disguise.draw(1, self.size)[0].cpu()
            self.margin = self.milestone = -math.inf
            self.gained_at, self.bar = self.age, max(0, self.bar / 2 - _RAISE)
            self.age = max(self.age, self.EXPLORING)
        if self.age - self.gained_at >= self.STALLED and not self.ties:
            self._restart()

    def _restart(self) -> None:
        self.margin = self.milestone = -math.inf
        self.age = self.gained_at = self.ties = 0

    def _pair(self) -> list[Guess]:
        best, chance = self.best, float(torch.rand(()))
        if self.age < self.EXPLORING:
            return [self._anew(self.no_change) for _ in "ab"]
        if self.ties >= _FLAT_AFTER:  # no score points the way, so stronger and stronger changes must
            return [self._anew(self.projected(math.sqrt(self.ties) / 3 * self.direction())) for _ in "ab"]
        moves, swaps = (0.6, 0.4) if self.age < self.PLACING else (0.25, 0.05)
        if chance < moves:
            offset = torch.randn_like(best.pose) * 0.3 * 0.05 ** float(torch.rand(()))
            return [best._replace(pose=(best.pose + sign * offset).clamp(-1, 1)) for sign in (1, -1)]
        if chance < moves + swaps:
            return [best._replace(base=base) for base in torch.randint(_BASES, (2,)).tolist()]
        direction = self.direction()
        return [best._replace(change=self.projected(best.change + sign * direction)) for sign in (1, -1)]

    def _anew(self, change: Tensor) -> Guess:
        return Guess(int(torch.randint(_BASES, ())), 2 * torch.rand_like(self.best.pose) - 1, change)
