"""One run's patches at fresh random places."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.analysis.places import relocate
from bugfool.core.tables import write_table
from bugfool.workflow.pictures import load_classifier
from bugfool.workflow.stored import read_attack

with running(snakemake) as job:
    table = relocate(read_attack(job.input.result), load_classifier(job), job.recipe["examples"])
    write_table(Path(job.output.table), table)
