"""Greedy random search over draw, place and change, from scores alone."""

import math
from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from bugfool.attack.perturbation import Draws, Perturbation, Trials
from bugfool.attack.placement import Placement
from bugfool.generators.disguises import Disguise

_DRAWS = 32
_CERTAIN = 80.0  # a lead that only a bare label gives
_RAISE = 0.3  # of the lead that is asked for, after an offer that did not hold
_PROGRESS = 0.15  # of the way that is left; a smaller gain does not count as one
_FLAT_AFTER = 8  # queries with one and the same score


class Guess(NamedTuple):
    draw: int
    units: Tensor
    change: Tensor


class Search(Perturbation):
    """Scouts at random, then improves the best guess: first its draw and place, then its change."""

    SCOUTING, SETTLING = 24, 48  # queries after which each stage ends
    STALLED = 120  # queries without a gain, after which it starts afresh
    lead: float  # of the best guess
    milestone: float
    age: int  # queries since the last fresh start
    gained_at: int
    ties: int

    def __init__(self, disguise: Disguise, size: int, dimensions: int, no_change: Tensor) -> None:
        super().__init__()
        self.disguise, self.size, self.no_change = disguise, size, no_change
        self.draws = disguise.draw(_DRAWS, size).cpu()
        self.best = Guess(0, torch.zeros(dimensions), no_change)
        self.guesses: list[Guess] = []
        self.bar = 0.0
        self.may_change = True  # if not, it seeks the worst draw and place alone
        self.restart()

    @abstractmethod
    def patches(self, draws: Tensor, changes: Tensor) -> Tensor: ...

    @abstractmethod
    def direction(self) -> Tensor:
        """A change to add to the best guess's, and to take from it."""

    @abstractmethod
    def bounded(self, change: Tensor) -> Tensor: ...

    def guess(self, batch: int) -> Tensor:
        """Choose the next batch, and return its places."""
        self.guesses = [guess for _ in range(batch // 2) for guess in self._pair()]
        return torch.stack([guess.units for guess in self.guesses])

    def _pair(self) -> list[Guess]:
        best, chance = self.best, float(torch.rand(()))
        flat = self.ties >= _FLAT_AFTER
        if self.age < self.SCOUTING or (flat and not self.may_change):
            return [self._anew(self.no_change) for _ in "ab"]
        if flat:  # no score points the way, so stronger and stronger changes must
            return [self._anew(self.bounded(math.sqrt(self.ties) / 3 * self.direction())) for _ in "ab"]
        moves, swaps = (0.6, 0.4) if self.age < self.SETTLING or not self.may_change else (0.25, 0.05)
        if chance < moves:
            offset = torch.randn_like(best.units) * 0.3 * 0.05 ** float(torch.rand(()))
            return [best._replace(units=(best.units + sign * offset).clamp(-1, 1)) for sign in (1, -1)]
        if chance < moves + swaps:
            return [best._replace(draw=draw) for draw in torch.randint(_DRAWS, (2,)).tolist()]
        direction = self.direction()
        return [best._replace(change=self.bounded(best.change + sign * direction)) for sign in (1, -1)]

    def _anew(self, change: Tensor) -> Guess:
        return Guess(int(torch.randint(_DRAWS, ())), 2 * torch.rand_like(self.best.units) - 1, change)

    def draw(self, batch: int, paired: Tensor) -> Draws:
        codes = torch.tensor([guess.draw for guess in self.guesses])
        return Draws(self.patches(self.draws[codes], torch.stack([g.change for g in self.guesses])), codes)

    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None:
        self.leads, (lead, row) = leads.cpu(), leads.max(dim=0)
        self.age += len(leads)
        self.ties = self.ties + len(leads) if bool((leads == self.lead).all()) else 0
        if lead > self.lead:
            self.best, self.lead = self.guesses[int(row)], float(lead)
        if self.lead > self.milestone:
            self.milestone, self.gained_at = self.lead + _PROGRESS * abs(self.lead - self.bar), self.age

    def candidates(self, trials: Trials) -> Trials:
        """Views cost queries too, so each offer must lead by more than the last one that failed."""
        lead, row = self.leads.max(dim=0)
        if lead <= self.bar:
            return trials.select(row[None][:0])
        self.bar = min(_CERTAIN, float(lead) + _RAISE)
        return trials.select(row[None])

    def retire(self, codes: Tensor) -> None:
        for code in codes.tolist():
            # The next example starts from this one's place and change.
            self.draws[code] = self.disguise.draw(1, self.size)[0]
            self.lead, self.gained_at, self.bar = -math.inf, self.age, max(0, self.bar / 2 - _RAISE)
            self.milestone = -math.inf
            self.age = max(self.age, self.SCOUTING)
        if self.age - self.gained_at >= self.STALLED and not self.ties:
            self.restart()

    def restart(self) -> None:
        self.lead = self.milestone = -math.inf
        self.age = self.gained_at = self.ties = 0


class SearchedPlaces(Placement):
    def __init__(self, search: Search) -> None:
        super().__init__(search.best.units)
        self.guess = search.guess

    def propose(self, batch: int) -> Tensor:
        return self.guess(batch)
