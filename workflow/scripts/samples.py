"""A sheet of the pretrained generator's samples, and their distance from the cut-outs."""

from bugfool.workflow.job import running

from pathlib import Path

import torch

from bugfool.analysis.naturalness import kernel_distance, picture_embedder
from bugfool.analysis.variety import variety
from bugfool.core.device import seeded
from bugfool.core.files import write_json
from bugfool.core.pictures import sheet, write_picture
from bugfool.generators.disguises import own_samples
from bugfool.generators.rgba_gan import load_generator
from bugfool.workflow.data import fetched
from bugfool.workflow.stored import read_items

with running(snakemake) as job, seeded(1, job.device):
    real, count = read_items(job.input.cutouts), job.recipe["count"]
    made = own_samples(load_generator(Path(job.input.generator), job.device), count)
    real = real[torch.randperm(len(real))[:count]]
    write_picture(Path(job.output.samples), sheet(made[:20]))
    embed = picture_embedder(job.device, fetched(job.input.embedder) / "model.safetensors")
    kid = kernel_distance(embed(real / 255), embed(made / 255))
    metrics = {"kid_dinov2": kid, "samples": count, "cutouts": variety(real), "generator": variety(made)}
    write_json(Path(job.output.metrics), metrics)
