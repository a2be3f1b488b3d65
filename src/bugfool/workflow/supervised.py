"""What the three rules that train a classifier have in common, and their labelled pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bugfool.classifiers.fitting import accuracy, fit
from bugfool.classifiers.road_signs import SIDE
from bugfool.core.device import seeded
from bugfool.core.files import write_json
from bugfool.core.tables import write_table
from bugfool.datasets import gtsrb, mnist
from bugfool.datasets.standins import drawings
from bugfool.workflow.data import fetched
from bugfool.workflow.job import Job

Split = tuple[np.ndarray, np.ndarray]  # stored inputs, and their classes


def train_and_test(
    job: Job,
    build: Callable[[], nn.Module],
    split: Callable[[str], Split],
    augment: Callable[[Tensor], Tensor],
    full_scale: int,
    rate: float,
) -> nn.Module:
    """`split` is called with 'train' and with 'test'."""
    inputs, classes = map(torch.from_numpy, split("train"))
    steps, batch = job.recipe["steps"], job.recipe["batch"]
    with seeded(job.recipe["seed"], job.device):
        network = build().to(job.device)
        curve = fit(
            network, inputs, classes, augment, steps=steps, batch=batch, rate=rate, checkpoint=job.checkpoint
        )
    tests, answers = map(torch.from_numpy, split("test"))
    score = accuracy(lambda chunk: network(chunk.to(job.device) / full_scale), tests, answers)
    metrics = {"accuracy": score, "trained_on": len(inputs), "tested_on": len(tests)}
    write_json(Path(job.output.metrics), metrics)
    write_table(Path(job.output.curve), curve)
    return network


def digits(job: Job, split: str) -> Split:
    if job.recipe["real_data"]:
        return mnist.read_split(fetched(job.input.digits), split)
    return drawings.digits(split, 1000)


def read_signs(job: Job, split: str) -> Split:
    """GTSRB's, or drawn ones."""
    if job.recipe["real_data"]:
        return gtsrb.read_split(fetched(job.input.signs), split, SIDE)
    return drawings.signs(split, 500, SIDE)
