"""Train the road-sign classifier on GTSRB, or on drawn signs."""

from pathlib import Path

import numpy as np

from bugfool.classifiers.road_signs import KIND, SIDE, RoadSignNet, augmented
from bugfool.core.weights import save_tensors
from bugfool.datasets import gtsrb
from bugfool.datasets.standins import drawings
from bugfool.steps.supervised import train_and_test
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(work: Workspace, data: Path | None, width: int, steps: int, batch: int, seed: int) -> None:
    def split(name: str) -> tuple[np.ndarray, np.ndarray]:
        return gtsrb.read_split(data, name, SIDE) if data else drawings.signs(name, 500, SIDE)

    def build() -> RoadSignNet:
        return RoadSignNet(len(gtsrb.LABELS), width)

    network = train_and_test(work, build, split, augmented, 255, seed, steps=steps, batch=batch, rate=1e-3)
    save_tensors(work.folder / WEIGHTS, KIND, network.state_dict(), labels=gtsrb.LABELS, width=width)
