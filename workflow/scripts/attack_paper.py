"""The paper's method on one picture."""

from pathlib import Path

from bugfool.attack.loop import Watch
from bugfool.core.settings import PaperSettings
from bugfool.generators.paper_gan import load_moth_game
from bugfool.generators.rgba_game import rgba_game
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.generators.wasserstein import WassersteinGame
from bugfool.methods import paper
from bugfool.workflow.job import running
from bugfool.workflow.pictures import load_task
from bugfool.workflow.stored import read_items, write_attack

with running(snakemake) as job:
    task, settings = load_task(job, PaperSettings)
    game: WassersteinGame
    if job.input.get("wgan"):
        game = load_moth_game(Path(job.input.wgan), read_items(job.input.cutouts), job.device)
    else:
        game = rgba_game(load_generator(SHIPPED_GENERATOR, job.device), settings.chroma_weight)
    write_attack(job, paper.attack(task, settings, game, Watch(checkpoint=job.checkpoint)))
