"""A folder of tasks: one clean input each, and tasks.csv with its file and its target."""

from pathlib import Path

import pandas as pd

from bugfool.core.tables import write_table


def write_tasks(folder: Path, files: list[str], targets: list[int]) -> None:
    write_table(folder / "tasks.csv", pd.DataFrame({"file": files, "target": targets}))


def read_task(folder: Path, number: int) -> tuple[Path, int] | None:
    """None if there are fewer tasks: only inputs that the model gets right are tasks."""
    tasks = pd.read_csv(folder / "tasks.csv")
    return (folder / tasks.file[number], int(tasks.target[number])) if number < len(tasks) else None
