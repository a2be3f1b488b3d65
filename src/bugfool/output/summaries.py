"""summary.csv: a row for each attempt of a run, and for each file that it passed over."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from bugfool.classifiers.base import preprocessing
from bugfool.core.errors import InputError, ModelStopped
from bugfool.core.files import printable
from bugfool.core.tables import as_cell, write_table
from bugfool.results.record import Record, Status

SUMMARY = "summary.csv"
Row = dict[str, Any]
_FIELDS = [
    *("status", "examples", "classifier_passes", "seconds"),
    *("natural_share", "not_judged", "survival", "control", "patch_size"),
]
_LATER_FIELDS = {"not_judged", "survival", "preprocessing"}  # which earlier formats lack
_COLUMNS = ["name", "folder", "clean", *_FIELDS, "preprocessing", "error"]


class Skipped(InputError):
    """An entry of a folder that is no picture, and so no failure of the run."""


class Failed(InputError):
    """A picture that could be read, but not attacked."""


_ERRORS = {Skipped: "skipped", Failed: "failed", ModelStopped: "stopped"}


def result_row(name: str, folder: str, record: Record) -> Row:
    return {"name": printable(name), "folder": folder, **_outcome(record)}


def error_row(name: str, error: InputError) -> Row:
    status = _ERRORS.get(type(error), "unreadable")
    return {"name": printable(name), "status": status, "error": printable(str(error))}


def write_summary(path: Path, rows: list[Row]) -> None:
    table = pd.DataFrame(sorted(rows, key=lambda row: row["status"] == "skipped")).convert_dtypes()
    write_table(path, table[[column for column in _COLUMNS if column in table]])


def describes(path: Path, records: Mapping[str, Record]) -> bool:
    """Whether the file is bugfool's summary of the results in these folders, and says nothing more."""
    if not records or path.is_symlink() or not path.is_file():
        return False
    outcomes = {as_cell(folder): _outcome(record) for folder, record in records.items()}
    try:
        rows = _read(path)
        return outcomes.keys() <= {row["folder"] for row in rows} and all(
            row.keys() <= set(_COLUMNS)
            and row["status"] in (get_args(Status) if row["folder"] else (*_ERRORS.values(), "unreadable"))
            and all(
                _shows(row[key], value)
                for key, value in outcomes.get(row["folder"], {}).items()
                if key in row or key not in _LATER_FIELDS
            )
            for row in rows
        )
    except (OSError, ValueError, KeyError, TypeError, csv.Error):
        return False


def missing_folders(path: Path, present: Iterable[str]) -> list[str]:
    """The others that the summary lists."""
    cells = {"", *map(as_cell, present)}
    return [row["folder"] for row in _read(path) if row["folder"] not in cells]


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _outcome(record: Record) -> Row:
    return {
        "clean": record.clean[0].label,
        "preprocessing": preprocessing(record.model),
        **record.model_dump(include=set(_FIELDS)),
    }


def _shows(cell: str, value: object) -> bool:
    return float(cell) == value if isinstance(value, int | float) else cell == as_cell(value or "")
