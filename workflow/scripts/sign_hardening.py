"""Fine-tune the road-sign classifier against moths."""

from bugfool.workflow.job import running

from pathlib import Path

import torch

from bugfool.classifiers.road_signs import SIDE, load_road_signs, save_road_signs
from bugfool.core.settings import HardeningSettings
from bugfool.core.tables import write_table
from bugfool.generators.disguises import Generated
from bugfool.generators.rgba_gan import load_generator
from bugfool.hardening.training import hardened
from bugfool.workflow.supervised import read_signs

with running(snakemake) as job:
    original = load_road_signs(Path(job.input.classifier), job.device, SIDE)
    moths = Generated(load_generator(Path(job.input.generator), job.device))
    signs, classes = map(torch.from_numpy, read_signs(job, "train"))
    student, curve = hardened(
        original, signs, classes, moths, job.settings(HardeningSettings), job.checkpoint
    )
    save_road_signs(Path(job.output.model), student.module, student.labels)
    write_table(Path(job.output.curve), curve)
