"""Add this run to results/reference, which git keeps."""

from pathlib import Path

from bugfool.figures.reference import add_to_reference
from bugfool.figures.results import Results
from bugfool.workflow.log import logging_to

with logging_to(snakemake.log[0]):
    pictures = [Path(file) for file in snakemake.input.pictures]
    add_to_reference(Results(Path(snakemake.params.results)), pictures, Path(snakemake.params.folder))
