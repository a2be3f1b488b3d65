"""`fast` on one picture."""

from pathlib import Path

from bugfool.attack.loop import Watch
from bugfool.core.settings import FastSettings
from bugfool.generators.disguises import Generated
from bugfool.generators.rgba_gan import load_generator
from bugfool.methods import fast
from bugfool.workflow.job import running
from bugfool.workflow.pictures import load_task
from bugfool.workflow.stored import write_attack

with running(snakemake) as job:
    moths = Generated(load_generator(Path(job.input.generator), job.device))
    task, settings = load_task(job, FastSettings)
    write_attack(job, fast.attack(task, settings, moths, Watch(checkpoint=job.checkpoint)))
