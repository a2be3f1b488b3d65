"""The first 50 tasks of the NIPS 2017 competition (Kurakin et al. 2018)."""

import csv
from pathlib import Path

from bugfool.datasets.source import Remote, Source, github, pinned

TASKS = 50
_LIST = (
    github("cleverhans-lab/cleverhans", "574efc1d2f5c7e102c78cf0e937654e847267522")
    + "/cleverhans_v3.1.0/examples/nips17_adversarial_competition/dataset"
)
# The list's own Flickr links now lead to placeholder pictures.
_IMAGES = github("ZhengyuZhao/PerC-Adversarial", "785d041a1a5f128d048536aac5b3fb1061a92006") + "/dataset"

SOURCE = Source(
    "nips17",
    tuple(
        Remote(name, f"{_IMAGES if name.endswith('.png') else _LIST}/{name}", checksum)
        for name, checksum in pinned("nips17").items()
    ),
)


def read_tasks(folder: Path) -> list[tuple[Path, int]]:
    """Each picture with its target, 0-based; the list itself counts classes from 1."""
    with (folder / "dev_dataset.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:TASKS]
    return [(folder / "images" / f"{row['ImageId']}.png", int(row["TargetClass"]) - 1) for row in rows]
