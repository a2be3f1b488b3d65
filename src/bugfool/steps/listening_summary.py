"""Sum up the files that the listening page saved."""

from pathlib import Path

import pandas as pd

from bugfool.analysis.listening import summarise_answers
from bugfool.core.tables import write_table
from bugfool.steps.workspace import Workspace


def run(work: Workspace, kit: Path, answers: dict[str, str]) -> None:
    """`answers` maps each file to its checksum, which is there for the job's key."""
    write_table(
        work.folder / "table.csv", summarise_answers([*map(Path, answers)], pd.read_csv(kit / "clips.csv"))
    )
