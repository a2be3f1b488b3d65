"""Train the digit classifier on MNIST, or on drawn digits."""

from functools import partial
from pathlib import Path

import numpy as np

from bugfool.classifiers.digits import KIND, augmented, digit_net
from bugfool.core.weights import save_tensors
from bugfool.datasets import mnist
from bugfool.datasets.standins import drawings
from bugfool.steps.supervised import train_and_test
from bugfool.steps.workspace import WEIGHTS, Workspace


def digits(data: Path | None, split: str) -> tuple[np.ndarray, np.ndarray]:
    return mnist.read_split(data, split) if data else drawings.digits(split, 1000)


def run(work: Workspace, data: Path | None, steps: int, batch: int, seed: int) -> None:
    split = partial(digits, data)
    network = train_and_test(
        work, digit_net, split, augmented, 255, seed, steps=steps, batch=batch, rate=3e-3
    )
    save_tensors(work.folder / WEIGHTS, KIND, network.state_dict())
