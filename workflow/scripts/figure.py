"""Draw one figure from its own inputs."""

from bugfool.workflow.job import running

from pathlib import Path
from tempfile import TemporaryDirectory

from bugfool.figures.drawings import write_figure
from bugfool.figures.results import Results
from bugfool.workflow.tables import gathered, store

with running(snakemake) as job, TemporaryDirectory() as tables:
    store(job, gathered(job), Path(tables))
    png = Path(job.output.png)
    write_figure(Results(png.parents[1], Path(tables)), png.stem, png.parent)
