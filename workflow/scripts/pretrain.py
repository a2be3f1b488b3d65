"""Train the RGBA generator, from scratch or on from the shipped weights."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.core.device import seeded
from bugfool.core.tables import write_table
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, RgbaGenerator, load_generator, save_generator
from bugfool.generators.rgba_training import RATE, train_generator
from bugfool.workflow.stored import read_items

EU_BRIGHTENING = 1.5  # those photographs are underexposed

with running(snakemake) as job, seeded(job.recipe["seed"], job.device):
    from_shipped = job.recipe["from_shipped"]
    generator, curve = train_generator(
        load_generator(SHIPPED_GENERATOR, job.device) if from_shipped else RgbaGenerator().to(job.device),
        read_items(job.input.cutouts),
        steps=job.recipe["steps"],
        batch=job.recipe["batch"],
        brighten=EU_BRIGHTENING if "eu_moths" in job.data else 1.0,
        # The discriminator is new, and would wreck a trained generator at the full rate.
        generator_rate=RATE / 40 if from_shipped else RATE,
        checkpoint=job.checkpoint,
    )
    save_generator(Path(job.output.model), generator)
    write_table(Path(job.output.curve), curve)
