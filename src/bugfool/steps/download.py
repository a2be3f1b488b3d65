"""Fetch one data set."""

from bugfool.datasets.catalogue import SOURCES
from bugfool.datasets.fetch import fetch
from bugfool.datasets.source import ORIGIN, SUMS, read_sums
from bugfool.steps.workspace import Workspace


def run(work: Workspace, name: str) -> None:
    fetch(SOURCES[name], work.scratch)
    for file in (*read_sums(work.scratch / SUMS), SUMS, ORIGIN):
        (work.folder / file).parent.mkdir(parents=True, exist_ok=True)
        (work.scratch / file).rename(work.folder / file)
