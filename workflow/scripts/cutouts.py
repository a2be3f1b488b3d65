"""Cut the moths out of their photographs. Without photographs, sample the shipped generator."""

from bugfool.workflow.job import running

from bugfool.core.device import seeded
from bugfool.core.errors import InputError
from bugfool.datasets import moths
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import own_samples
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.workflow.data import fetched
from bugfool.workflow.stored import write_items

FEWEST = 200
STAND_INS = 64

with running(snakemake) as job:
    if job.recipe["moths"] == "generated":
        with seeded(0):
            cutouts = own_samples(load_generator(SHIPPED_GENERATOR, job.device), STAND_INS)
    else:
        with moths.photographs(fetched(job.input.photographs)) as paths:
            cutouts, rejected = cut_out_all(paths, moths=True)
        for path, reason in rejected.items():
            print(f"left out {path.parent.name}/{path.name}: {reason}")
        if len(cutouts) < FEWEST:
            other = "eu" if job.recipe["moths"] == "costa_rica" else "costa_rica"
            raise InputError(
                f"only {len(cutouts)} of the {len(paths)} photographs could be cut out, and training "
                f"needs {FEWEST}; set `moths: {other}` in params.yaml to use the other data set"
            )
    write_items(job.output.cutouts, cutouts)
