"""`paper`: the generator itself learns to fool the classifier, held in check by its critic."""

import copy
from typing import Any

import torch
from torch import Tensor

from bugfool.attack.base import Attack, Proposal, Trials
from bugfool.attack.criterion import Criterion
from bugfool.attack.task import Task
from bugfool.attacks.pepg import PaperPepg, random_poses
from bugfool.core.checkpoint import Parts
from bugfool.core.errors import InputError
from bugfool.core.settings import PaperSettings
from bugfool.generators.disguises import Disguise, Generated
from bugfool.generators.rgba_game import rgba_game
from bugfool.generators.wasserstein import WassersteinGame


class AdversarialGan(Attack):
    """Yakura, Akimoto and Sakuma 2020: Algorithm 1, or with `random` placement Equation 4 alone.

    `disguise` is an RGBA generator, which gets a new critic, or any WassersteinGame. It trains a copy.
    """

    Settings = PaperSettings
    in_audits = False  # it needs thousands of passes for each input

    def __init__(self, task: Task, settings: Any, disguise: Disguise) -> None:
        super().__init__(task, settings, disguise)
        if isinstance(disguise, Generated):
            self.game = rgba_game(disguise.generator, settings.chroma_weight)
        elif isinstance(disguise, WassersteinGame):
            self.game = copy.deepcopy(disguise)
        else:
            raise InputError(
                "the paper method trains a generator: make one from pictures with `bugfool train`"
            )
        self.original = copy.deepcopy(self.game.generator).eval().requires_grad_(False)
        self.size, self.facts = task.overlay.size, self.game.generator.facts()
        at_random = getattr(settings, "placement", "") == "random"
        self.pepg = None if at_random else PaperPepg(len(task.overlay.pose_names)).to(self.device)

    @classmethod
    def usual_batch(cls, device_type: str, options: dict[str, Any]) -> int:
        return 64 if device_type == "cuda" else 8  # 64 is the published one

    def propose(self) -> Proposal:
        generator, batch = self.game.generator, self.settings.batch
        poses = self.pepg.propose(batch) if self.pepg else random_poses(batch, 3, self.device)
        latents = generator.latents(batch)
        self.samples = generator(latents)
        return Proposal(generator.as_patch(self.samples, self.size), poses, latents)

    def loss(self, criterion: Criterion, logits: Tensor, input_ids: Tensor) -> Tensor:
        """The paper's hinge, on the logits at their own scale."""
        return (self.game.rules.confidence - criterion.margin(logits, input_ids) / criterion.gain).relu()

    def update(self, proposal: Proposal, trials: Trials, gradients: Tensor) -> None:
        hinge = (proposal.patches * gradients).sum() / len(gradients)  # has the mean loss's gradient
        self.game.play(self.samples, self.game.rules.attack_weight * hinge)
        if self.pepg:
            self.pepg.learn(proposal.poses, -trials.losses)

    @torch.no_grad()
    def base_patches(self, ids: Tensor) -> Tensor:
        return self.original.as_patch(self.original(ids), self.size)

    def optimisers(self) -> Parts:
        return self.game.optimisers()

    @property
    def sigma(self) -> float:
        return self.pepg.sigma.mean().item() if self.pepg else 0.0
