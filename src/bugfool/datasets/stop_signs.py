"""Forty photographs of a stop sign (Eykholt et al. 2018)."""

from pathlib import Path

from bugfool.datasets.source import Remote, Source, github, pinned

_FOLDER = (
    github("evtimovi/robust_physical_perturbations", "3810af06bb0c93b4da94f0aa3e066b5f8d0cd8d0")
    + "/gtsrb-cnn-attack/victim-set"
)
SOURCE = Source(
    "stop_signs",
    tuple(Remote(name, f"{_FOLDER}/{name}", checksum) for name, checksum in pinned("stop_signs").items()),
)


def photographs(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.png"), key=lambda path: int(path.stem))
