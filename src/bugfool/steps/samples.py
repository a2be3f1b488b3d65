"""A sheet of the pretrained generator's samples, and their distance from the cut-outs."""

from pathlib import Path

import torch

from bugfool.analysis.naturalness import kernel_distance, picture_embedder
from bugfool.analysis.variety import variety
from bugfool.core.device import seeded
from bugfool.core.files import write_json
from bugfool.core.pictures import sheet, write_picture
from bugfool.generators.disguises import own_samples
from bugfool.generators.rgba_gan import load_generator
from bugfool.steps.stored import read_items
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(work: Workspace, generator: Path, cutouts: Path, embedder: Path, count: int) -> None:
    real = read_items(cutouts)
    with seeded(1, work.device):
        made = own_samples(load_generator(generator / WEIGHTS, work.device), count)
        real = real[torch.randperm(len(real))[:count]]
    write_picture(work.folder / "samples.png", sheet(made[:20]))
    embed = picture_embedder(work.device, embedder / WEIGHTS)
    kid = kernel_distance(embed(real / 255), embed(made / 255))
    metrics = {"kid_dinov2": kid, "samples": count, "cutouts": variety(real), "generator": variety(made)}
    write_json(work.folder / "metrics.json", metrics)
