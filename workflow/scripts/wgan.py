"""Pretrain the paper's WGAN-GP at one resolution."""

from bugfool.workflow.job import running

from pathlib import Path

import torch

from bugfool.core.device import seeded
from bugfool.core.pictures import sheet, to_bytes, write_picture
from bugfool.core.tables import write_table
from bugfool.generators.paper_gan import moth_game, save_moth_game
from bugfool.workflow.stored import read_items

with running(snakemake) as job, seeded(job.recipe["seed"], job.device):
    resolution = int(job.wildcards.resolution)
    game = moth_game(read_items(job.input.cutouts), resolution, job.recipe["width"], job.device)
    write_table(
        Path(job.output.curve), game.pretrain(job.recipe["steps"], job.recipe["batch"], job.checkpoint)
    )
    save_moth_game(Path(job.output.model), game)
    with torch.no_grad():
        samples = game.draw(10, 128)
    write_picture(Path(job.output.samples), sheet(to_bytes(samples)))
