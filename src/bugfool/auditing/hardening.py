"""Adversarial training: each batch meets patches that were made against the weights of that very step."""

import copy
import math

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.attack.goal import Goal
from bugfool.attack.paste import Paste
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import seeded
from bugfool.core.errors import InputError
from bugfool.core.jitter import warped
from bugfool.core.pictures import to_bytes
from bugfool.core.settings import HardeningSettings, RunnerSettings, TextureSettings
from bugfool.core.training import cosine_rate, train
from bugfool.core.tuning import descend
from bugfool.generators.disguises import Disguise, Stock
from bugfool.methods.markings import Markings
from bugfool.methods.runners import Runners

_STOCK = 256
_PLACES, _ATTACK_STEPS = 6, 3
_STRONGEST = RunnerSettings().max_epsilon
_RUNNERS = RunnerSettings(first_epsilon=_STRONGEST, rate=_STRONGEST / 2, momentum=0.5, smoothing=0)
_LEAST_SCALE = 0.01  # of a tensor, so that one of zeros can move too


def hardened(
    original: ImageClassifier,
    pictures: Tensor,
    classes: Tensor,
    disguise: Disguise,
    settings: HardeningSettings,
    checkpoint: Checkpoint | None = None,
) -> tuple[ImageClassifier, pd.DataFrame]:
    """A copy that was fine-tuned on these 8-bit pictures, and its losses.

    It stays in eval mode, as it is attacked and used: a small folder cannot spoil its batch statistics.
    """
    student, device = original.around(copy.deepcopy(original.module).float()), original.device
    student.recipe = None
    weights = [
        weight.requires_grad_() for weight in student.module.parameters() if weight.is_floating_point()
    ]
    # Steps in proportion to each tensor's own size let one rate suit very different networks.
    scales = [max(_LEAST_SCALE, float(weight.detach().square().mean().sqrt())) for weight in weights]
    optimiser = torch.optim.Adam([{"params": [weight]} for weight in weights])

    def step(number: int) -> dict[str, Tensor]:
        for group, scale in zip(optimiser.param_groups, scales, strict=True):
            group["lr"] = scale * cosine_rate(settings.rate, number, settings.steps)
        chosen = torch.randint(len(pictures), (settings.batch,))
        moved = warped(pictures[chosen].to(device) / 255, (0.92, 1.08), 0.1, 0.06, padding="border")
        overlay = Paste(to_bytes(moved), settings.size, grey=student.channels == 1).to(device)
        truths = classes[chosen].to(device)
        attacked = _attacked(student, overlay, Goal(truths, targeted=False), stock)
        logits = student(torch.cat([overlay.decode(overlay.scenes), attacked]))
        clean, fooled = F.cross_entropy(logits, truths.repeat(2), reduction="none").view(2, -1).mean(dim=1)
        if not math.isfinite((clean + fooled).item()):
            raise InputError(f"training diverged at step {number}: lower the rate")
        descend(optimiser, clean + fooled)
        return {"clean": clean.detach(), "attacked": fooled.detach()}

    # An audit of the same seed must meet other moths.
    with seeded(settings.seed ^ 0x5EED, device), torch.enable_grad():
        stock = Stock(disguise, _STOCK, settings.size)
        parts: dict[str, nn.Module | torch.optim.Optimizer] = {
            "model": student.module,
            "optimiser": optimiser,
        }
        curve = train(step, settings.steps, parts, device, checkpoint)
    for weight in weights:
        weight.requires_grad_(False).grad = None
    return student, curve


def _attacked(model: ImageClassifier, overlay: Paste, goal: Goal, stock: Stock) -> Tensor:
    """Each picture under a draw of its own: at the worst of some places, after a few long steps."""
    count = len(overlay.scenes)
    scenes, draws = torch.arange(count, device=model.device), stock.draw(count, overlay.size).to(model.device)
    runners = Runners(draws, Markings(TextureSettings(), draws), _RUNNERS, count).to(model.device)
    with torch.no_grad():
        places = torch.stack([overlay.random_poses(count) for _ in range(_PLACES)])
        odds = [goal.log_odds(model(overlay.as_saved(overlay(scenes, draws, at))), scenes) for at in places]
        poses = places[torch.stack(odds).argmax(dim=0), scenes]
    for remaining in range(_ATTACK_STEPS, -1, -1):
        drawn = runners.draw(count, torch.tensor(False))
        attacked = overlay.as_saved(overlay(scenes, drawn.patches, poses))
        if remaining:
            odds_now = goal.log_odds(model(attacked), scenes)
            runners.learn(drawn, -odds_now, odds_now.detach())
    return attacked.detach()
