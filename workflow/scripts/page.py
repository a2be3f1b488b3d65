"""The claims, the tables and the figures on one page."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.figures.report import write_report
from bugfool.figures.results import Results

with running(snakemake) as job:
    drawn = [Path(picture).stem for picture in job.input.pictures]
    write_report(Results(Path(job.output.page).parent), job.recipe["sections"], drawn)
