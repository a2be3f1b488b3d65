"""Which runners go on, when one offers its patch, and what follows an example."""

import math

import torch
from torch import Tensor

from bugfool.attack.perturbation import Draws, Trials
from bugfool.attack.placement import Placement
from bugfool.core.settings import FastSettings, RunnerSettings, TextureSettings
from bugfool.methods.margins import Margins
from bugfool.methods.markings import Markings
from bugfool.methods.reserve import Reserve
from bugfool.methods.runners import Runners

_PICKY_SHARE = 0.6  # of the budget


class Race(Runners):
    """After each lap the worse half stops, and the rows of a batch go to those that are left.

    The first to give an example wins. It goes on with a similar draw, from the texture that it has.
    """

    places: Tensor
    average: Tensor

    def __init__(self, draws: Tensor, places: Tensor, reserve: Reserve, settings: FastSettings) -> None:
        texture, training = _suited(settings)
        super().__init__(draws, Markings(texture, draws), training, settings.batch)
        self.reserve, self.margins, self.exact = reserve, Margins(len(draws)), settings.conditions == "exact"
        self.lanes = lanes(settings)
        self.register_buffer("places", places)
        self.register_buffer("average", torch.zeros_like(self.delta))
        wants_margin = settings.train_on if settings.placement == "random" else not self.exact
        self.picky_for = _PICKY_SHARE * settings.max_passes * wants_margin  # passes
        self.racing, self.turns, self.won = list(range(len(draws))), 0, False

    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None:
        super().learn(draws, losses, leads)
        self.margins.record(draws.codes, leads)
        ran = self.count(draws.codes, torch.ones_like(leads)) > 0
        self.average.lerp_(self.delta.detach(), ran * (1 - self.settings.averaging))

    @torch.no_grad()
    def candidates(self, trials: Trials) -> Trials:
        """A patch that must survive is offered at a safe lead, and late in the budget at any hit.

        It has the running average of its texture, in which there is less of any one view.
        """
        self.picky_for -= len(trials.codes)
        picky = self.picky_for > 0
        if self.exact and not picky:
            return trials.select(trials.hits)
        safe = self.margins.safe(self.settings.deviations if picky else -math.inf)
        ready = trials.select(safe[trials.codes] & (trials.hits | picky))
        if not len(ready.codes):
            return ready
        self.margins.forget(ready.codes)
        return ready._replace(patches=self.patches(ready.codes, self.average))

    def retire(self, codes: Tensor) -> None:
        done = codes.tolist()
        if done and not self.won:
            done = self._follow(done[0], [*done, *self.racing])
        for runner in done:
            self.draws[runner] = self.reserve.most_like(self.draws[runner])
            self.epsilon[runner] *= self.settings.relief
        self.turns += len(self.rows)
        if len(self.racing) > self.lanes and self.turns >= self.settings.lap * len(self.racing):
            best_first = sorted(self.racing, key=(-self.margins.mean).tolist().__getitem__)
            self.racing, self.turns = best_first[: max(self.lanes, (len(best_first) + 1) // 2)], 0
            self.margins.sums.mul_(0.25)  # early views say little about a later lap
        turns = self.turns + torch.arange(len(self.rows))
        self.rows.copy_(torch.tensor(self.racing)[turns % len(self.racing)])

    def _follow(self, winner: int, runners: list[int]) -> list[int]:
        """End the race: each lane takes over all that the winner has."""
        self.racing, self.won = list(dict.fromkeys(runners))[: self.lanes], True
        for state in (self.draws, self.places, self.delta.detach(), self.velocity, self.epsilon):
            state[self.racing] = state[winner].clone()
        return self.racing

    def restart(self) -> None:
        """A new race, from anywhere."""
        self.places.uniform_(-1, 1)
        for state in (self.delta.detach(), self.velocity, self.average, self.margins.sums):
            state.zero_()
        self.racing, self.turns, self.won = list(range(len(self.draws))), 0, False

    def get_extra_state(self) -> tuple[list[int], int, bool, float]:
        return self.racing, self.turns, self.won, self.picky_for

    def set_extra_state(self, state: tuple[list[int], int, bool, float]) -> None:
        self.racing, self.turns, self.won, self.picky_for = state


def _suited(settings: FastSettings) -> tuple[TextureSettings, RunnerSettings]:
    """Views bring out coarse markings, which pass only if well mirrored. Without views, a miss says more."""
    texture, runners = settings.texture, settings.runners
    if settings.conditions != "exact":
        return texture.model_copy(update={"symmetry": texture.symmetry**0.25}), runners
    return texture, runners.model_copy(
        update={"smoothing": 0.0, "epsilon_growth": 2 * runners.epsilon_growth}
    )


def lanes(settings: FastSettings) -> int:
    """How many runners stay. With no views and one place, two rows of one runner would be the same."""
    return settings.batch if (settings.conditions, settings.placement) == ("exact", "optimised") else 1


class OwnPlaces(Placement):
    """Each runner keeps the place that it started from."""

    def __init__(self, race: Race) -> None:
        super().__init__(torch.zeros(3))
        self.places = lambda: race.places[race.rows]

    def propose(self, batch: int) -> Tensor:
        return self.places()
