"""The baseline of an audit: ordinary base patches, with only the choice of patch and place searched."""

from typing import Any

import torch
from torch import Tensor

from bugfool.attack.base import Attack, Proposal, Trials
from bugfool.attack.mix import Mix
from bugfool.attack.task import Task
from bugfool.attacks.pepg import random_poses
from bugfool.attacks.song import at_level, song_norms
from bugfool.generators.disguises import Disguise

_BASES = 32
_RAISE = 0.3  # of the margin that is asked for, after an offer that did not hold


class UnoptimisedSearch(Attack):
    """Tries at random for half of its budget, and then near each problem's best trial."""

    white_box, batched, may_approximate = False, True, True

    def __init__(self, task: Task, settings: Any, disguise: Disguise) -> None:
        super().__init__(task, settings, disguise)
        self.bases = disguise.draw(_BASES, task.overlay.size).cpu()
        self.norms = song_norms(task, settings.snr) if isinstance(task.overlay, Mix) else None
        self.problems, self.tried = torch.arange(task.problems), 0
        self.best = torch.full((task.problems,), -torch.inf)
        self.best_base, self.bar = torch.zeros_like(self.problems), torch.zeros(task.problems)
        self.best_pose = torch.zeros(task.problems, len(task.overlay.pose_names))

    def propose(self) -> Proposal:
        problems = self.problems.repeat_interleave(self.settings.batch)
        bases, poses = (
            torch.randint(_BASES, problems.shape),
            random_poses(len(problems), self.best_pose.shape[1]),
        )
        if self.tried >= self.settings.max_passes / 2:
            moves = torch.rand(len(problems)) < 0.6  # the rest try another base patch at the best place
            bases = self.best_base[problems].where(moves, bases)
            poses = (self.best_pose[problems] + 0.2 * moves[:, None] * poses).clamp(-1, 1)
        ids = problems * _BASES + bases
        return Proposal(self.base_patches(ids), poses, ids, problems)

    def update(self, proposal: Proposal, trials: Trials, gradients: Tensor) -> None:
        self.tried += self.settings.batch
        self.best.scatter_reduce_(0, trials.problems, trials.margins, "amax")
        rows = trials.margins == self.best[trials.problems]
        self.best_base[trials.problems[rows]] = proposal.ids[rows] % _BASES
        self.best_pose[trials.problems[rows]] = proposal.poses[rows]

    def base_patches(self, ids: Tensor) -> Tensor:
        bases = self.bases[ids % _BASES]
        return bases if self.norms is None else at_level(bases, self.norms[ids // _BASES, None])

    def promising(self, trials: Trials) -> Trials:
        offered = trials.select(trials.margins > self.bar[trials.problems])
        self.bar.scatter_reduce_(0, offered.problems, offered.margins + _RAISE, "amax")
        return offered

    def advance(self, trials: Trials, used: Tensor, active: Tensor) -> None:
        self.problems = active.nonzero()[:, 0]
