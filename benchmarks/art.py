"""IBM's Adversarial Robustness Toolbox as a contender: an unconstrained disc at random places."""

import copy
import time
from collections.abc import Callable

import numpy as np
import torch
from art.attacks.evasion import AdversarialPatchPyTorch
from art.estimators.classification import PyTorchClassifier
from torch import Tensor

from bugfool import ImageClassifier
from bugfool.attack.criterion import Criterion


class _Enough(Exception):
    pass


def run_art(
    classifier: ImageClassifier,
    scene: Tensor,
    criterion: Criterion,
    size: int,
    enough: Callable[[list[bool], float], bool],
    rate: float,
    batch: int,
) -> tuple[dict[str, float], Tensor]:
    """The costs, and the last patch as 8-bit RGBA. `enough` gets each pass's verdict so far, and the seconds.

    The rule is kinder than bugfool's own: each hit in training counts, unverified and with no control.
    """
    hits: list[bool] = []
    model, costs = copy.deepcopy(classifier.module), {}
    estimator = PyTorchClassifier(
        model,
        torch.nn.CrossEntropyLoss(),
        classifier.shape,
        len(classifier.labels),
        clip_values=(0, 1),
        preprocessing=tuple(value.flatten().cpu().numpy() for value in (classifier.mean, classifier.std)),
        device_type="gpu" if classifier.device.type == "cuda" else "cpu",
    )
    scale = size / classifier.shape[1]
    attack = AdversarialPatchPyTorch(
        estimator,
        scale_min=scale,
        scale_max=scale + 1e-6,
        learning_rate=rate,
        max_iter=10**9,
        batch_size=batch,
        patch_shape=(3, size, size),
        targeted=criterion.targeted,
        verbose=False,
    )
    began = time.perf_counter()

    def count(_module: object, _inputs: object, logits: Tensor) -> None:
        hits.extend(
            criterion.is_adversarial(logits.cpu(), torch.zeros(len(logits), dtype=torch.long)).tolist()
        )
        costs.update(examples=sum(hits), passes=len(hits), seconds=time.perf_counter() - began)
        if enough(hits, costs["seconds"]):
            raise _Enough

    model.register_forward_hook(count)
    torch.manual_seed(0)
    np.random.seed(0)
    try:
        attack.generate(
            (scene / 255).expand(batch, -1, -1, -1).numpy().copy(), criterion.classes.repeat(batch).numpy()
        )
    except _Enough:
        along = torch.linspace(-1, 1, size)
        disc = (along**2 + along[:, None] ** 2 <= 1)[None]
    return costs, (torch.cat([attack._patch.detach().cpu(), disc])[None] * 255).round().byte()
