"""Choosing among runs, planned or finished. A table of them has a row for each, with the columns of `RUN`."""

import pandas as pd

CELL = ["experiment", "model", "method", "placement", "size"]
RUN = ["run", "task", *CELL]


def imagenet_runs(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs.experiment.isin(["inception", "light"])]


def fullest_grid(runs: pd.DataFrame) -> str | None:
    """The ImageNet experiment with the most cells."""
    counts = imagenet_runs(runs).drop_duplicates(CELL).experiment.value_counts()
    return counts.idxmax() if len(counts) else None


def on_shared_tasks(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs of those tasks that every cell of their experiment has. Only such cells can be compared."""
    cells = runs.groupby(CELL).ngroup().groupby(runs.experiment).transform("nunique")
    return runs[runs.groupby(["experiment", "task"]).run.transform("size") == cells]
