"""Train a WaveGAN on the chirps."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.core.device import seeded
from bugfool.core.tables import write_table
from bugfool.core.weights import save_tensors
from bugfool.generators.wavegan import KIND, wave_game
from bugfool.workflow.stored import read_items

with running(snakemake) as job, seeded(job.recipe["seed"], job.device):
    game = wave_game(
        read_items(job.input.chirps), job.recipe["width"], job.device, job.recipe["critic_width"]
    )
    write_table(
        Path(job.output.curve), game.pretrain(job.recipe["steps"], job.recipe["batch"], job.checkpoint)
    )
    save_tensors(Path(job.output.model), KIND, game.state_dict(), width=job.recipe["width"])
