"""Adversarial training: each batch meets patches that were made against the weights of that very step."""

import copy
import math
from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.attack.criterion import Criterion
from bugfool.attack.paste import Paste
from bugfool.attacks.markings import Markings
from bugfool.attacks.textures import Textures
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.checkpoint import Checkpoint, Parts
from bugfool.core.device import seeded
from bugfool.core.errors import InputError
from bugfool.core.jitter import warped
from bugfool.core.pictures import to_bytes
from bugfool.core.settings import HardeningSettings, PgdSettings, TextureSettings
from bugfool.core.training import cosine_rate, train
from bugfool.core.tuning import descend
from bugfool.generators.disguises import Disguise, Stock

_STOCK = 256
_TRIES = 2 * ["anywhere"] + 4 * ["earlier"] + 3 * ["own"]
_ATTACK_STEPS = 2
_STRONGEST = PgdSettings().max_epsilon
_PGD = PgdSettings(first_epsilon=_STRONGEST, rate=0.7 * _STRONGEST, momentum=0.5, smoothing=0)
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
    student.recipe = student.arguments = None
    weights = [each.requires_grad_() for each in student.module.parameters() if each.is_floating_point()]
    # Steps in proportion to each tensor's own size let one rate suit very different networks.
    scales = [max(_LEAST_SCALE, float(weight.detach().square().mean().sqrt())) for weight in weights]
    optimiser = torch.optim.Adam([{"params": [weight]} for weight in weights])

    precision = original.tuned.precision  # a lower one only where it is known to work, and to pay

    def rounded(inputs: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16):
            return student(inputs)

    def step(number: int) -> dict[str, Tensor]:
        for group, scale in zip(optimiser.param_groups, scales, strict=True):
            group["lr"] = scale * cosine_rate(settings.rate, number, settings.steps)
        chosen = torch.randint(len(pictures), (settings.batch,))
        moved = warped(pictures[chosen].to(device) / 255, (0.92, 1.08), 0.1, 0.06, padding="border")
        overlay = Paste(to_bytes(moved), settings.size, grey=student.channels == 1).to(device)
        truths = classes[chosen].to(device)
        attacked = attacker(rounded, overlay, Criterion(truths, targeted=False))
        logits = rounded(torch.cat([overlay.decode(overlay.clean), attacked]))
        clean, fooled = F.cross_entropy(logits, truths.repeat(2), reduction="none").view(2, -1).mean(dim=1)
        if not math.isfinite((clean + fooled).item()):
            raise InputError(f"training diverged at step {number}: lower the rate")
        descend(optimiser, clean + fooled)
        return {"clean": clean.detach(), "attacked": fooled.detach()}

    # An audit of the same seed must meet other moths.
    with seeded(settings.seed ^ 0x5EED, device), torch.enable_grad():
        attacker = _Attacker(Stock(disguise, _STOCK, settings.size), settings.batch).to(device)
        parts: Parts = {"model": student.module, "optimiser": optimiser, "attacker": attacker}
        curve = train(step, settings.steps, parts, device, checkpoint)
    for weight in weights:
        weight.requires_grad_(False).grad = None
    return student, curve


class _Attacker(nn.Module):
    """Gives each picture its own patch: the worst of some base patches and places, after a few steps.

    A model's weak places are much alike from picture to picture, so it tries near the last batch's winners,
    and then near its own best.
    """

    winners: Tensor

    def __init__(self, stock: Stock, batch: int) -> None:
        super().__init__()
        self.stock = stock
        self.register_buffer("winners", 2 * torch.rand(batch, 3) - 1)

    def forward(self, model: Callable[[Tensor], Tensor], overlay: Paste, criterion: Criterion) -> Tensor:
        input_ids = torch.arange(len(self.winners), device=self.winners.device)

        def tried(patches: Tensor, normalised: Tensor) -> Tensor:
            return overlay.rounded(input_ids, patches, overlay.poses(normalised))

        def fresh() -> Tensor:
            return self.stock.draw(len(input_ids), overlay.size).to(input_ids.device)

        earlier, bases = self.winners.clone(), fresh()
        best = torch.full_like(input_ids, -torch.inf, dtype=torch.float32)
        for source in _TRIES:
            near = {"earlier": earlier[torch.randperm(len(input_ids))], "own": self.winners}.get(source)
            normalised = (
                2 * torch.rand_like(earlier) - 1 if near is None else near + 0.1 * torch.randn_like(near)
            )
            others = fresh()
            with torch.no_grad():
                odds = -criterion.loss(model(tried(others, normalised)), input_ids)
            worse = odds > best
            best[worse] = odds[worse]
            self.winners[worse] = normalised[worse].clamp(-1, 1)
            bases[worse] = others[worse]
        textures = Textures(bases, Markings(TextureSettings(), bases), _PGD).to(input_ids.device)
        for _ in range(_ATTACK_STEPS):
            patches = textures.propose(input_ids)
            leaf = patches.detach().requires_grad_()
            losses = criterion.loss(model(tried(leaf, self.winners)), input_ids)
            textures.step(input_ids, patches, torch.autograd.grad(losses.sum(), leaf)[0], -losses.detach())
        return tried(textures.patches(input_ids, textures.delta), self.winners)
