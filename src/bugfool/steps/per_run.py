"""What the analyses of a single run have in common."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from bugfool.attack.result import Result
from bugfool.attack.store import RECORD, read_result
from bugfool.core.tables import write_table
from bugfool.steps.workspace import Workspace


def analyse(work: Workspace, attack: Path, measure: Callable[[Result], pd.DataFrame]) -> None:
    """Write table.csv, unless the run found no example to measure."""
    if (attack / RECORD).exists() and (result := read_result(attack)).record.examples:
        write_table(work.folder / "table.csv", measure(result))
