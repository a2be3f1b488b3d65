"""Photographs that scikit-image ships, each with a target that is close to its own class."""

from importlib.resources import files
from pathlib import Path

_TARGETS = {
    "chelsea.png": 285,  # Egyptian cat
    "coffee.png": 849,  # teapot
    "rocket.jpg": 920,  # traffic light
    "motorcycle_left.png": 866,  # tractor
}


def read_tasks() -> list[tuple[Path, int]]:
    return [(Path(str(files("skimage") / "data" / name)), target) for name, target in _TARGETS.items()]
