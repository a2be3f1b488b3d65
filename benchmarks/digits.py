"""Our Carlini-Wagner against foolbox's and torchattacks', on the model that `scale=small` trained."""

import importlib.util
import time
from collections.abc import Callable
from pathlib import Path

import foolbox
import pandas as pd
import torch
from torch import Tensor

from bugfool.baselines import carlini_wagner
from bugfool.classifiers.digits import load_digit_net
from bugfool.classifiers.loading import cached
from bugfool.core.device import choose_device
from bugfool.datasets import mnist

MODEL = Path("results/small/models/digits/model.safetensors")
DIGITS = 200


def carlini_wagner_against_foolbox() -> pd.DataFrame:
    device = choose_device()
    model = load_digit_net(MODEL, device)
    stored, labels = (
        torch.from_numpy(a[:DIGITS]).to(device)
        for a in mnist.read_split(cached(mnist.SOURCE, "BUGFOOL_MIRROR"), "test")
    )
    digits, wrapped = stored / 255, foolbox.PyTorchModel(model, (0, 1), device)

    def with_foolbox(searches: int, steps: int, rate: float, weight: float) -> Callable[[], Tensor]:
        attack = foolbox.attacks.L2CarliniWagnerAttack(searches, steps, rate, initial_const=weight)
        return lambda: attack(wrapped, digits, labels, epsilons=None)[0]

    # Their defaults are either far slower or far weaker, so each gets settings that suit this model.
    attacks = {
        "bugfool": lambda: carlini_wagner(model, digits, labels),
        "foolbox, 3 x 200 steps": with_foolbox(3, 200, 0.2, 1),
    }
    if importlib.util.find_spec(
        "torchattacks"
    ):  # its pins clash with ours: pip install --no-deps torchattacks
        import torchattacks

        attacks["torchattacks, 1,000 steps"] = lambda: torchattacks.CW(model, c=3, steps=1000, lr=0.1)(
            digits, labels
        )

    rows = []
    for name, attack in attacks.items():
        began = time.perf_counter()
        adversarial = attack().detach()
        fooled = (model(adversarial).argmax(dim=1) != labels).cpu()
        seconds = time.perf_counter() - began
        distances = (adversarial - digits).flatten(1).norm(dim=1).cpu().where(fooled, torch.inf)
        rows.append(
            {
                "attack": name,
                "seconds": seconds,
                "success": fooled.double().mean().item(),
                "median_l2": distances.median().item(),
            }
        )
    return pd.DataFrame(rows)
