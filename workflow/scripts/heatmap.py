"""The target's confidence as one run's first patch moves over the picture."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.analysis.places import confidence_map
from bugfool.core.tables import write_table
from bugfool.workflow.pictures import load_classifier
from bugfool.workflow.stored import (
    read_attack,
)

with running(snakemake) as job:
    table = confidence_map(read_attack(job.input.result), load_classifier(job), job.recipe["stride"])
    write_table(Path(job.output.table), table)
