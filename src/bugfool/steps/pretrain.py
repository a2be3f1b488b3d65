"""Train the RGBA generator, from scratch or on from the shipped weights."""

from pathlib import Path

from bugfool.core.device import seeded
from bugfool.core.tables import write_table
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, RgbaGenerator, load_generator, save_generator
from bugfool.generators.rgba_training import RATE, train_generator
from bugfool.steps.stored import read_items
from bugfool.steps.workspace import WEIGHTS, Workspace

_EU_BRIGHTENING = 1.5  # those photographs are underexposed


def run(work: Workspace, cutouts: Path, seed: int, from_shipped: bool, steps: int, batch: int) -> None:
    with seeded(seed, work.device):
        start = (
            load_generator(SHIPPED_GENERATOR, work.device)
            if from_shipped
            else RgbaGenerator().to(work.device)
        )
        generator, curve = train_generator(
            start,
            read_items(cutouts),
            steps=steps,
            batch=batch,
            brighten=_EU_BRIGHTENING if "eu_moths" in work.data else 1.0,
            # The discriminator is new, and would wreck a trained generator at the full rate.
            generator_rate=RATE / 40 if from_shipped else RATE,
            checkpoint=work.checkpoint,
        )
    save_generator(work.folder / WEIGHTS, generator)
    write_table(work.folder / "curve.csv", curve)
