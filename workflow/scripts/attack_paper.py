"""The paper's method on one picture."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.attacks.gan import AdversarialGan
from bugfool.generators.disguises import Disguise, Generated
from bugfool.generators.paper_gan import load_moth_game
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.workflow.pictures import attack_picture
from bugfool.workflow.stored import read_items

with running(snakemake) as job:
    moths: Disguise
    if job.input.get("wgan"):
        moths = load_moth_game(Path(job.input.wgan), read_items(job.input.cutouts), job.device)
    else:
        moths = Generated(load_generator(SHIPPED_GENERATOR, job.device))
    attack_picture(job, AdversarialGan, moths)
