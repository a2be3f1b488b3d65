"""Forty photographs of a stop sign (Eykholt et al. 2018)."""

from pathlib import Path

from bugfool.datasets.source import Remote, Source, github, pinned

_REPOSITORY = github("evtimovi/robust_physical_perturbations", "3810af06bb0c93b4da94f0aa3e066b5f8d0cd8d0")
_FOLDER = f"{_REPOSITORY}/gtsrb-cnn-attack/victim-set"
_FILES = (Remote(name, f"{_FOLDER}/{name}", checksum) for name, checksum in pinned("stop_signs").items())
SOURCE = Source("stop_signs", tuple(_FILES))


def photographs(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.png"), key=lambda path: int(path.stem))
