"""Sum up the files that the listening page saved."""

from bugfool.workflow.job import running

from pathlib import Path

import pandas as pd

from bugfool.analysis.listening import summarise_answers
from bugfool.core.tables import write_table

with running(snakemake) as job:
    table = summarise_answers([Path(file) for file in job.input.answers], pd.read_csv(job.input.clips))
    write_table(Path(job.output.table), table)
