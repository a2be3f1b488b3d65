"""CSV files that a spreadsheet can open safely."""

from pathlib import Path

import pandas as pd

from bugfool.core.files import atomic_file, printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic_file(path) as draft:
        cells = table.map(as_cell)
        # The csv module quotes a carriage return only if lines end in one.
        has_return = any("\r" in cell for cell in cells.to_numpy().flat if isinstance(cell, str))
        cells.to_csv(draft, index=False, lineterminator="\r\n" if has_return else "\n")


def as_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.startswith(_FORMULA_STARTS) else value)
