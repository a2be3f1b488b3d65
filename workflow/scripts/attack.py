"""Any method of the registry but the paper's, on one picture."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.attacks.registry import PICTURE_ATTACKS
from bugfool.generators.disguises import Generated, Square
from bugfool.generators.rgba_gan import load_generator
from bugfool.workflow.pictures import attack_picture

with running(snakemake) as job:
    generator = job.input.get("generator")
    disguise = Generated(load_generator(Path(generator), job.device)) if generator else Square()
    attack_picture(job, PICTURE_ATTACKS[job.wildcards.method], disguise)
