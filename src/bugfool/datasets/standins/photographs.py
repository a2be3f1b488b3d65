"""Photographs that scikit-image ships, each with an unrelated ImageNet class as its target."""

from importlib.resources import files
from pathlib import Path

_TARGETS = {
    "chelsea.png": 933,  # cheeseburger
    "coffee.png": 84,  # peacock
    "rocket.jpg": 340,  # zebra
    "motorcycle_left.png": 953,  # pineapple
}


def read_tasks() -> list[tuple[Path, int]]:
    return [(Path(str(files("skimage") / "data" / name)), target) for name, target in _TARGETS.items()]
