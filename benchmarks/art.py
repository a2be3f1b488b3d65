"""The patch attack of IBM's Adversarial Robustness Toolbox, in any colours, upright and at one place."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from art.attacks.evasion import AdversarialPatchPyTorch
from art.estimators.classification import PyTorchClassifier

from bugfool import ImageClassifier
from bugfool.attack.task import Task


class _Hit(Exception):
    pass


def first_hit(
    task: Task, shape: str, optimiser: str, rate: float, clock: Callable[[], float], max_passes: int = 1000
) -> dict[str, float]:
    """What ART's first success costs, with a "circle" or a "square".

    The rules are kinder than bugfool's own: the hit is not verified, and the place is given for nothing. It
    is the one at which `fast` starts.
    """
    classifier, overlay, criterion, size = task.classifier, task.overlay, task.criterion, task.overlay.size
    assert isinstance(classifier, ImageClassifier)
    x, y, _ = overlay.poses(overlay.starts(task.gradient().abs(), 1))[0].tolist()
    model, costs = copy.deepcopy(classifier.module), {"passes": 0.0}
    estimator = PyTorchClassifier(
        model,
        torch.nn.CrossEntropyLoss(),
        classifier.shape,
        len(classifier.labels),
        clip_values=(0, 1),
        preprocessing=tuple(value.flatten().cpu().numpy() for value in (classifier.mean, classifier.std)),
        device_type="gpu" if classifier.device.type == "cuda" else "cpu",
    )
    attack = AdversarialPatchPyTorch(
        estimator,
        rotation_max=0,
        patch_location=(int(x - size / 2), int(y - size / 2)),
        patch_shape=(3, size, size),
        patch_type=shape,
        optimizer=optimiser,
        learning_rate=rate,
        max_iter=max_passes,
        batch_size=1,
        targeted=criterion.targeted,
        verbose=False,
    )

    def count(_module: object, _inputs: object, logits: torch.Tensor) -> None:
        costs["passes"] += 1
        if criterion.is_adversarial(logits.cpu(), torch.tensor([0])):
            raise _Hit

    model.register_forward_hook(count)
    torch.manual_seed(0)
    np.random.seed(0)
    began, solved = clock(), False
    try:
        attack.generate((overlay.clean / 255).numpy(), criterion.classes.numpy())
    except _Hit:
        solved = True
    return costs | {"seconds": clock() - began, "solved": solved}
