"""The judge's references, for moths other than those that the shipped judge knows."""

from pathlib import Path

from bugfool.analysis.naturalness import picture_embedder, picture_references
from bugfool.core.weights import save_tensors
from bugfool.steps.stored import read_items
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(work: Workspace, cutouts: Path, embedder: Path) -> None:
    embed = picture_embedder(work.device, embedder / WEIGHTS)
    save_tensors(work.folder / WEIGHTS, "judge", picture_references(read_items(cutouts), embed))
