"""`paper` for pictures: Algorithm 1 with `pepg`, and Equation 4 alone with `random`."""

import copy

import torch

from bugfool.attack.loop import UNWATCHED, Watch, run_attack
from bugfool.attack.method import Method, hinge_loss
from bugfool.attack.placement import PaperPepg, Placement
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.core.settings import PaperSettings
from bugfool.generators.wasserstein import WassersteinGame
from bugfool.methods.adversarial_gan import AdversarialGan


def attack(
    task: Task, settings: PaperSettings, pretrained: WassersteinGame, watch: Watch = UNWATCHED
) -> Result:
    """Trains a copy of `pretrained`."""
    return run_attack(task, settings, lambda: assemble(task, settings, copy.deepcopy(pretrained)), watch)


def assemble(task: Task, settings: PaperSettings, game: WassersteinGame) -> Method:
    return Method(
        AdversarialGan(game, settings.size),
        Placement(torch.zeros(3)) if settings.placement == "random" else PaperPepg(3),
        hinge_loss(game.rules.confidence),
        facts=game.generator.facts(),
    )
