"""Draw every figure and the report from the results as they are."""

import shutil
from pathlib import Path

from bugfool.figures.drawings import DRAWINGS, write_figure
from bugfool.figures.report import write_report
from bugfool.figures.results import Results
from bugfool.workflow.log import logging_to

with logging_to(snakemake.log[0]):
    results = Results(Path(snakemake.params.results))
    figures = results.root / "figures"
    # Snakemake has no record of these figures, so the next full run must draw its own.
    shutil.rmtree(figures / "jobs", ignore_errors=True)
    drawn = [name for name in DRAWINGS if write_figure(results, name, figures)]
    write_report(results, snakemake.params.sections, drawn)
