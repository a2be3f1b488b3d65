"""CSV files that a spreadsheet can open safely."""

from pathlib import Path

import pandas as pd

from bugfool.core.files import atomic_file

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic_file(path) as draft:
        table.map(_as_text).to_csv(draft, index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
