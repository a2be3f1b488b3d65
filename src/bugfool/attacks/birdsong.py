"""`fast` for sound: each song gets a smooth gain of its own over time and frequency."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.attack.base import Attack, Proposal, Trials
from bugfool.attack.mix import Mix
from bugfool.attack.task import Task
from bugfool.attacks.margins import Margins
from bugfool.attacks.pepg import RankPepg, random_poses
from bugfool.attacks.song import CELLS, FFT, at_level, song_norms, with_gain
from bugfool.core.checkpoint import Parts
from bugfool.core.settings import SoundSettings
from bugfool.core.tuning import adam, descend
from bugfool.generators.disguises import Disguise

_CANDIDATES = 32
_FORGETTING = 0.1
_PATIENCE = 400  # iterations without an example, before starting afresh
_DEVIATIONS = 1.0


class Birdsong(Attack):
    """Adam on the gains of frozen songs, one for each row, while PEPG moves their start.

    A song stays until it gives its example, or has had its share of tries. Under EOT it takes smaller steps,
    more of them, and is offered only at a safe margin.
    """

    Settings = SoundSettings
    songs: Tensor
    tries: Tensor
    window: Tensor
    losses: Tensor
    best_song: Tensor
    best_loss: Tensor
    idle: Tensor

    def __init__(self, task: Task, settings: SoundSettings, disguise: Disguise) -> None:
        super().__init__(task, settings, disguise)
        assert isinstance(task.overlay, Mix)
        self.disguise, self.size, self.exact = disguise, task.overlay.size, task.transformations.is_exact
        self.norm, slots = float(song_norms(task, settings.snr)), settings.batch
        self.register_buffer("songs", disguise.draw(slots, self.size))
        self.register_buffer("window", torch.hann_window(FFT))
        self.register_buffer("best_song", self.songs[0].clone())
        for name, value in {
            "tries": torch.zeros(slots),
            "losses": torch.zeros(slots),
            "best_loss": torch.inf,
            "idle": 0,
        }.items():
            self.register_buffer(name, torch.as_tensor(value))
        self.cells = nn.Parameter(torch.zeros(slots, 1, *CELLS))
        self.pepg, self.margins = RankPepg(task.overlay.start()), Margins(slots)
        self.to(self.device)
        self.most_tries, rate, momentum = (12, 1.0, 0.5) if self.exact else (60, 0.3, 0.7)
        self.optimiser = adam([self.cells], rate, (momentum, 0.9))

    def propose(self) -> Proposal:
        batch = self.settings.batch
        poses, ids = self.pepg.propose(batch), torch.rand_like(self.tries).argsort()
        # While PEPG searches, a mirrored pair shows one song, to compare places fairly.
        ids = torch.where(self.pepg.sigma[0] > 0, ids[: batch // 2].repeat(2), ids)
        self.tries.index_add_(0, ids, self.tries.new_ones(batch))
        return Proposal(self.norm * with_gain(self.songs[ids], self.cells[ids]), poses, ids)

    def update(self, proposal: Proposal, trials: Trials, gradients: Tensor) -> None:
        descend(self.optimiser, (proposal.patches * gradients).sum() / len(gradients))
        self.cells.detach().clamp_(-1, 1)
        self.pepg.learn(proposal.poses, -trials.losses)
        self.margins.record(trials.ids, trials.margins)
        if self.exact:
            self.losses.index_copy_(0, trials.ids, trials.losses)
        else:
            self.losses.copy_(-self.margins.mean)

    def base_patches(self, ids: Tensor) -> Tensor:
        return at_level(self.songs[ids], self.norm)

    def promising(self, trials: Trials) -> Trials:
        ready = trials.select(
            trials.margins > 0 if self.exact else self.margins.safe(_DEVIATIONS)[trials.ids]
        )
        self.margins.forget(ready.ids)
        return ready

    def advance(self, trials: Trials, used: Tensor, active: Tensor) -> None:
        for slot in (self.tries >= self.most_tries).index_fill(0, used, True).nonzero()[:, 0].tolist():
            self.songs[slot], self.tries[slot], self.margins.sums[slot] = self._successor(slot), 0, 0
        self.idle.add_(1).mul_(not len(used))
        if self.idle >= _PATIENCE:
            self.idle.zero_()
            self.cells.detach().zero_()
            self.pepg.restart(random_poses(1, 1, self.device)[0])

    def _successor(self, slot: int) -> Tensor:
        """Most songs can never work on a given word, so take one like the best of the recent ones."""
        self.best_loss += _FORGETTING
        if self.losses[slot] < self.best_loss:
            self.best_loss.copy_(self.losses[slot])
            self.best_song.copy_(self.songs[slot])
        # While even the best is far from working, one slot in two goes on exploring.
        count = 1 if self.best_loss > 1 and slot % 2 else _CANDIDATES
        songs = torch.cat([self.best_song[None], self.disguise.draw(count, self.size).to(self.device)])
        spectra = torch.stft(F.normalize(songs), FFT, FFT, window=self.window, return_complex=True)
        levels = (F.adaptive_avg_pool2d(spectra.abs(), (32, 4)) + 1e-4).log().flatten(1)
        return songs[1 + (levels[1:] - levels[0]).norm(dim=1).argmin()]

    def optimisers(self) -> Parts:
        return {"optimiser": self.optimiser}

    @property
    def sigma(self) -> float:
        return self.pepg.sigma.mean().item()
