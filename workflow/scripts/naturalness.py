"""The natural share and the variety of one run's patches."""

from bugfool.workflow.job import running

from pathlib import Path

import pandas as pd

from bugfool.analysis.neighbours import share
from bugfool.analysis.variety import variety
from bugfool.core.tables import write_table
from bugfool.workflow.pictures import load_judge
from bugfool.workflow.stored import runs_with_examples

with running(snakemake) as job:
    rows = [
        {"run": run, "natural_share": share(load_judge(job)(result.examples.patches))}
        | variety(result.examples.patches)
        for run, result in runs_with_examples([job.input.result])
    ]
    columns = ["run", "natural_share", "silhouette_variety", "colour_variety"]
    write_table(Path(job.output.table), pd.DataFrame(rows, columns=columns))
