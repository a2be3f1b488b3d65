"""WGAN-GP pretraining at one size: from scratch as published, or on from the RGBA generator."""

from pathlib import Path

import torch

from bugfool.core.device import seeded
from bugfool.core.pictures import sheet, to_bytes, write_picture
from bugfool.core.tables import write_table
from bugfool.core.weights import save_tensors
from bugfool.generators.paper_gan import KIND, published_game, reduced_game
from bugfool.generators.rgba_gan import load_generator
from bugfool.generators.wasserstein import WassersteinGame
from bugfool.steps.stored import read_items
from bugfool.steps.workspace import WEIGHTS, Workspace


def new_game(cutouts: Path, generator: Path | None, size: int, device: torch.device) -> WassersteinGame:
    if generator is None:
        return published_game(read_items(cutouts), size, device)
    return reduced_game(load_generator(generator / WEIGHTS, device), read_items(cutouts), size)


def run(
    work: Workspace, cutouts: Path, generator: Path | None, size: int, steps: int, batch: int, seed: int
) -> None:
    with seeded(seed, work.device):
        game = new_game(cutouts, generator, size, work.device)
        # A trained generator has nothing to learn from a new critic, which warms up alone.
        for group in game.generator_optimiser.param_groups if generator else ():
            group["lr"] = 0.0
        curve = game.pretrain(steps, batch, work.checkpoint)
        save_tensors(work.folder / WEIGHTS, KIND, game.state_dict())
        with torch.no_grad():
            samples = game.generator.as_patch(game.generator(game.generator.latents(10)))
    write_picture(work.folder / "samples.png", sheet(to_bytes(samples)))
    write_table(work.folder / "curve.csv", curve)
