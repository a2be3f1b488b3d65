"""What the three classifier steps have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bugfool.classifiers.fitting import accuracy, fit
from bugfool.core.device import seeded
from bugfool.core.files import write_json
from bugfool.core.tables import write_table
from bugfool.steps.workspace import Workspace


def train_and_test(
    work: Workspace,
    build: Callable[[], nn.Module],
    split: Callable[[str], tuple[np.ndarray, np.ndarray]],
    augment: Callable[[Tensor], Tensor],
    full_scale: int,
    seed: int,
    **recipe: Any,
) -> nn.Module:
    """`split` gives the stored inputs and classes of 'train' or 'test'."""
    inputs, classes = map(torch.from_numpy, split("train"))
    with seeded(seed, work.device):
        network = build().to(work.device)
        curve = fit(network, inputs, classes, augment, checkpoint=work.checkpoint, **recipe)
    tests, answers = map(torch.from_numpy, split("test"))
    score = accuracy(lambda chunk: network(chunk.to(work.device) / full_scale), tests, answers)
    write_json(
        work.folder / "metrics.json", {"accuracy": score, "trained_on": len(inputs), "tested_on": len(tests)}
    )
    write_table(work.folder / "curve.csv", curve)
    return network
