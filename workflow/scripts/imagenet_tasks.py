"""The NIPS-17 tasks, or their stand-ins."""

from bugfool.workflow.job import running

import shutil

from bugfool.datasets import nips17
from bugfool.datasets.standins import photographs
from bugfool.workflow.data import fetched
from bugfool.workflow.stored import write_tasks

with running(snakemake) as job:
    tasks = (
        nips17.read_tasks(fetched(job.input.pictures))
        if job.recipe["real_data"]
        else photographs.read_tasks()
    )
    for path, _ in tasks:
        shutil.copyfile(path, job.folder / path.name)
    write_tasks(job, [path.name for path, _ in tasks], [target for _, target in tasks])
