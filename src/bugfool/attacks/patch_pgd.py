"""`fast` for pictures: a frozen base patch under a faint texture."""

import math
from typing import Any

import torch
from torch import Tensor

from bugfool.attack.base import Attack, Proposal, Trials
from bugfool.attack.paste import Paste
from bugfool.attack.task import Task
from bugfool.attacks.halving import SuccessiveHalving
from bugfool.attacks.margins import Margins
from bugfool.attacks.markings import Markings
from bugfool.attacks.pepg import RankPepg, random_poses
from bugfool.attacks.reserve import Reserve
from bugfool.attacks.textures import FreeSquares, Textures
from bugfool.core.settings import FastSettings, PgdSettings, TextureSettings
from bugfool.generators.disguises import Disguise, Square

_PATIENCE, _PATIENCE_UNDER_EOT = 400, 1000  # iterations without an example, before starting afresh
_PASSES_FOR_A_CANDIDATE = 25  # a short budget cannot afford many
_PICKY_SHARE = 0.6  # of the budget
_LAST_PASSES = 150  # for each example: until then, a patch for any place gains from all the training it gets
_RANDOM_DEVIATIONS = 1.75  # as a factor: a patch for any place is verified only at the one that it has


class PatchPgd(Attack):
    """PGD on a patch's texture under EOT (Athalye et al. 2018), with successive halving over candidates.

    A candidate is a base patch, a texture and a place: a peak of the input gradient. The first to give an
    example goes on with a similar base patch, from the texture that it has. With `pepg` or `random`
    placement, each row gets a place of its own instead. docs/method.md explains every setting.
    """

    Settings = FastSettings
    batched = True
    ids: Tensor
    poses: Tensor
    average: Tensor

    def __init__(self, task: Task, settings: FastSettings, disguise: Disguise) -> None:
        super().__init__(task, settings, disguise)
        assert isinstance(task.overlay, Paste)
        self.disguise, self.exact, placement = disguise, task.transformations.is_exact, settings.placement
        texture, self.pgd = _suited(settings)
        # With one place and no EOT, two rows of one candidate would be the same.
        survivors = settings.batch if self.exact and placement == "optimised" and not task.universal else 1
        wanted = round(
            self.pgd.count * min(4, max(1, (64 / settings.size) ** 2))
        )  # small patches need a good place
        count = max(survivors, min(wanted, settings.max_passes // _PASSES_FOR_A_CANDIDATE))
        self.halving = SuccessiveHalving(
            task.problems, 1 if placement == "pepg" else count, survivors, self.pgd.lap
        )

        if not self.exact and settings.examples > 1:  # the best place soon repays the search for it
            self.halving.widen(torch.ones(task.problems, dtype=torch.bool))

        # A patch that must survive needs more room, and a closer successor, than an exact one.
        self.choice, first = 1 if self.exact else 3, self.halving.alive.flatten()
        drawn = self._largest(int(first.sum())).cpu()
        bases = drawn.new_zeros(len(first), *drawn.shape[1:]).index_put_((first,), drawn)
        kind = FreeSquares if isinstance(disguise, Square) else Textures
        self.textures = kind(bases, Markings(texture, drawn), self.pgd, sharpens=self.exact)
        self.reserve = Reserve(
            disguise, settings.size, min(texture.reserve, 2 * self.choice * settings.examples)
        )
        self.margins = Margins(len(bases))
        starts = [
            task.overlay.starts(task.gradient(n).abs(), self.halving.count) for n in range(task.problems)
        ]
        self.pepg = RankPepg(starts[0][0]) if placement == "pepg" else None
        self.register_buffer("poses", torch.cat(starts))
        self.register_buffer("average", torch.zeros_like(self.textures.delta))
        self.register_buffer(
            "ids",
            self.halving.schedule(
                ~task.already_adversarial()[: task.problems] | (task.problems == 1), settings.batch
            ),
        )
        self.picky = settings.train_on if placement == "random" else not self.exact
        self.iteration = self.last_example = 0
        self.to(self.device)

    @classmethod
    def usual_batch(cls, device_type: str, options: dict[str, Any]) -> int:
        """One exact example needs one candidate at a time."""
        placement = options.get("placement", "optimised")
        if device_type == "cuda":
            return 16 if placement == "random" else 8
        return (
            1
            if (options.get("examples"), options.get("conditions"), placement) == (1, "exact", "optimised")
            else 2
        )

    @classmethod
    def audit_options(cls, max_passes: int) -> dict[str, Any]:
        """However short the budget, a texture reaches its full strength early."""
        growth = max(0.02, min(0.25, 8 / max_passes))
        runners = PgdSettings(
            count=4,
            lap=3,
            rate=0.05,
            momentum=0.8,
            first_epsilon=0.1,
            epsilon_growth=growth,
            free_at_limit=True,
        )
        return {"runners": runners}

    def propose(self) -> Proposal:
        poses = self.pepg.propose(len(self.ids)) if self.pepg else self.poses[self.ids]
        if self.settings.placement == "random":
            poses = random_poses(len(self.ids), 3, self.device)
        return Proposal(
            self.textures.propose(self.ids), poses, self.ids.clone(), self.ids // self.halving.count
        )

    def update(self, proposal: Proposal, trials: Trials, gradients: Tensor) -> None:
        ids = proposal.ids
        self.textures.step(ids, proposal.patches, gradients, trials.margins)
        if self.picky or not self.exact:
            self.margins.record(ids, trials.margins)
            self.average[ids] = self.average[ids].lerp(self.textures.delta[ids], 1 - self.pgd.averaging)
        if self.pepg:
            self.pepg.learn(proposal.poses, -trials.losses)

    def base_patches(self, ids: Tensor) -> Tensor:
        return self.textures.bases[ids]

    def promising(self, trials: Trials) -> Trials:
        """A patch that must survive is offered at a safe margin, and late in the budget at any hit.

        It has the running average of its texture, in which there is less of any one EOT sample.
        """
        picky = self.picky and self.iteration * self.settings.batch < _picky_passes(self.settings)
        if self.exact and not picky:
            return super().promising(trials)
        deviations = self.pgd.deviations * (_RANDOM_DEVIATIONS if self.settings.placement == "random" else 1)
        safe = self.margins.safe(deviations if picky else -math.inf)
        ready = trials.select(safe[trials.ids] & ((trials.margins > 0) | picky))
        if not len(ready.ids):
            return ready
        self.margins.forget(ready.ids)
        return ready._replace(patches=self.textures.patches(ready.ids, self.average[ready.ids]))

    def settled(self, trials: Trials) -> Tensor:
        halving = self.halving
        return (halving.widened & (halving.alive.sum(dim=1) <= halving.survivors))[trials.problems.cpu()]

    def advance(self, trials: Trials, used: Tensor, active: Tensor) -> None:
        halving, self.iteration = self.halving, self.iteration + 1
        halving.record(trials.ids.cpu(), trials.margins.cpu())
        if len(used := used.cpu()[active[used.cpu() // halving.count]]):
            self._replace_bases(used)
            self.last_example = self.iteration
        stuck = self.iteration - self.last_example >= (_PATIENCE if self.exact else _PATIENCE_UNDER_EOT)
        if stuck and self.settings.placement != "random":  # which has no place to be stuck at
            self._restart(active)
        if (stalled := halving.stalled() & active).any() and len(new := halving.widen(stalled)):
            self.textures.bases[new] = self._largest(len(new)).to(self.device)
        ids = halving.schedule(active, self.settings.batch).to(self.device)
        self.ids = self.ids.copy_(ids) if ids.shape == self.ids.shape else ids

    def _largest(self, count: int) -> Tensor:
        drawn = self.disguise.draw(count * self.choice, self.settings.size).unflatten(0, (count, -1))
        return drawn[torch.arange(count), drawn[:, :, 3].sum(dim=(2, 3)).argmax(dim=1)]

    def _replace_bases(self, used: Tensor) -> None:
        textures, halving, winner = self.textures, self.halving, int(used[0])
        if not self.last_example:  # each survivor takes over all that the first winner has
            others = halving.alive.flatten().nonzero()[:, 0].tolist()
            used = torch.tensor(list(dict.fromkeys([winner, *others]))[: halving.survivors])
            halving.settle(used)
            for state in (textures.bases, textures.delta, textures.velocity, textures.epsilon, self.poses):
                state[used] = state[winner].clone()
        for candidate in used.tolist():
            textures.bases[candidate] = self.reserve.most_like(textures.bases[candidate]).to(self.device)
        textures.epsilon[used] *= self.pgd.relief

    def _restart(self, active: Tensor) -> None:
        """With every candidate, from anywhere."""
        self.halving.restart(active)
        new = self.halving.widen(active)
        self.textures.bases[new] = self._largest(len(new)).to(self.device)
        self.poses.uniform_(-1, 1)[:, 2].mul_(2).round_().div_(2)  # any other angle would blur the texture
        self.textures.restart()
        for state in (self.average, self.margins.sums):
            state.zero_()
        if self.pepg:
            self.pepg.restart(self.poses[0])
        self.last_example = self.iteration

    @property
    def sigma(self) -> float:
        return self.pepg.sigma.mean().item() if self.pepg else 0.0

    def get_extra_state(self) -> tuple[int, int]:
        return self.iteration, self.last_example

    def set_extra_state(self, state: tuple[int, int]) -> None:
        self.iteration, self.last_example = state


def _picky_passes(settings: FastSettings) -> float:
    least = _PICKY_SHARE * settings.max_passes
    if settings.placement != "random":
        return least
    return max(least, settings.max_passes - _LAST_PASSES * settings.examples)


def _suited(settings: FastSettings) -> tuple[TextureSettings, PgdSettings]:
    """EOT brings out coarse markings, which pass only if well mirrored. Without it, a miss says more."""
    texture, pgd = settings.texture, settings.runners
    if settings.conditions != "exact":
        mirrored = texture.model_copy(update={"symmetry": texture.symmetry**0.25})
        return mirrored, pgd.model_copy(update={"free_at_limit": False})
    # Each relief must be won back by misses, which are most of what an exact example costs.
    exact = {"epsilon_growth": 2 * pgd.epsilon_growth, "relief": pgd.relief**0.2}
    # A blur would keep a free texture from taking any colours, and a turned patch is blurred by pasting.
    if pgd.free_at_limit or settings.placement != "optimised":
        exact["smoothing"] = 0.0
    return texture, pgd.model_copy(update=exact)
