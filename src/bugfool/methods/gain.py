"""`fast` for sound: each chirp gets a smooth gain of its own over time and frequency."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.attack.perturbation import Draws, Perturbation, Trials
from bugfool.core.checkpoint import Parts
from bugfool.core.tuning import adam, descend
from bugfool.generators.disguises import Disguise
from bugfool.methods.margins import Margins
from bugfool.methods.song import CELLS, FFT, with_gain

_CANDIDATES = 32
_FORGETTING = 0.1


class Gain(Perturbation):
    """Slots of frozen songs. A song stays until it gives its example, or has had its share of tries.

    `norm` is the Euclidean length of every patch, which fixes the signal-to-noise ratio.
    """

    MAX_TRIES = 12
    slots: Tensor
    tries: Tensor
    window: Tensor
    losses: Tensor
    best_song: Tensor
    best_loss: Tensor

    def __init__(self, disguise: Disguise, size: int, slots: int, norm: float, device: torch.device) -> None:
        super().__init__()
        self.disguise, self.size, self.norm = disguise, size, norm
        self.register_buffer("slots", disguise.draw(slots, size))
        self.register_buffer("tries", torch.zeros(slots))
        self.cells = nn.Parameter(torch.zeros(slots, 1, *CELLS))
        self.register_buffer("window", torch.hann_window(FFT))
        self.register_buffer("losses", torch.zeros(slots))
        self.register_buffer("best_song", self.slots[0].clone())
        self.register_buffer("best_loss", torch.tensor(torch.inf))
        self.to(device)
        self.optimiser = adam([self.cells], 1.0, (0.5, 0.9))

    def draw(self, batch: int, paired: Tensor) -> Draws:
        chosen = torch.rand_like(self.tries).argsort()[:batch]
        chosen = torch.where(paired, chosen[: batch // 2].repeat(2), chosen)
        self.tries.index_add_(0, chosen, self.tries.new_ones(batch))
        return Draws(self.norm * with_gain(self.slots[chosen], self.cells[chosen]), chosen)

    def untouched(self, codes: Tensor) -> Tensor:
        return self.norm * F.normalize(self.slots[codes], dim=1)

    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None:
        descend(self.optimiser, losses.mean())
        self.cells.detach().clamp_(-1, 1)
        self.losses.index_copy_(0, draws.codes, losses.detach())

    def retire(self, codes: Tensor) -> None:
        for slot in (self.tries >= self.MAX_TRIES).index_fill(0, codes, True).nonzero()[:, 0].tolist():
            self.slots[slot] = self.successor(slot)
            self.tries[slot] = 0

    def successor(self, slot: int) -> Tensor:
        """Most songs can never work on a given word, so take one like the best of the recent ones."""
        self.best_loss += _FORGETTING
        if self.losses[slot] < self.best_loss:
            self.best_loss.copy_(self.losses[slot])
            self.best_song.copy_(self.slots[slot])
        # While even the best is far from working, one slot in two goes on exploring.
        count = 1 if self.best_loss > 1 and slot % 2 else _CANDIDATES
        songs = torch.cat([self.best_song[None], self.disguise.draw(count, self.size).to(self.slots.device)])
        spectra = torch.stft(F.normalize(songs), FFT, FFT, window=self.window, return_complex=True)
        levels = (F.adaptive_avg_pool2d(spectra.abs(), (32, 4)) + 1e-4).log().flatten(1)
        return songs[1 + (levels[1:] - levels[0]).norm(dim=1).argmin()]

    def optimisers(self) -> Parts:
        return {"optimiser": self.optimiser}

    def restart(self) -> None:
        self.cells.detach().zero_()


class LastingGain(Gain):
    """For sounds that must survive: smaller steps, more of them, and an offer only at a safe lead."""

    MAX_TRIES = 60
    RATE = 0.3
    DEVIATIONS = 1.0

    def __init__(self, disguise: Disguise, size: int, slots: int, norm: float, device: torch.device) -> None:
        super().__init__(disguise, size, slots, norm, device)
        self.margins = Margins(slots).to(device)
        self.optimiser = adam([self.cells], self.RATE, (0.7, 0.9))

    def learn(self, draws: Draws, losses: Tensor, leads: Tensor) -> None:
        super().learn(draws, losses, leads)
        self.margins.record(draws.codes, leads)
        self.losses.copy_(-self.margins.mean)

    def candidates(self, trials: Trials) -> Trials:
        ready = trials.select(self.margins.safe(self.DEVIATIONS)[trials.codes])
        self.margins.forget(ready.codes)
        return ready

    def successor(self, slot: int) -> Tensor:
        self.margins.forget(torch.tensor(slot))
        return super().successor(slot)
