"""A results folder, as the figures read it."""

import copy
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bugfool.analysis.claims import NOT_TESTED
from bugfool.core.errors import refusing
from bugfool.core.files import read_json, write_json
from bugfool.core.tables import write_table
from bugfool.results.record import FORMAT, Result
from bugfool.results.store import read_result

_SCALE = "scale.json"
_LATER_TABLES = ("survival", "defences")  # results of format 1 have neither


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> None:
    """Each table names its scale and caveats, which are the `facts`."""
    for name, table in tables.items():
        write_table(folder / f"{name}.csv", table.assign(**facts))
    write_json(folder / _SCALE, {"format": FORMAT, **facts})


class Results:
    """The runs under `root`, as described by the folder `tables`."""

    def __init__(self, root: Path, tables: Path | None = None) -> None:
        self.root, self.tables = root, tables or root / "tables"
        with refusing(f"{root} holds no finished results (run the workflow, or `dvc pull`)", OSError):
            facts = read_json(self.tables / _SCALE)
        self.scale = facts["scale"]
        self.caveats = facts["caveats"]
        self.format = facts.get("format", 2)
        self.note = f"Scale: {self.scale}" + (f" ({self.caveats})" if self.caveats else "")
        self.attacks = self.table("attacks")
        self.result = lru_cache(maxsize=32)(self._result)

    def table(self, name: str) -> pd.DataFrame:
        """`variant` is a method's name in figures. Tables of format 1 have their own."""
        file = self.tables / f"{name}.csv"
        if name in _LATER_TABLES and not file.exists():
            return pd.DataFrame()
        table = pd.read_csv(file, dtype={"commit": str}).drop(columns=["scale", "caveats"])
        if name == "claims":  # format 1 had longer words for it
            return table.replace({"verdict": {"not tested at this scale": NOT_TESTED}})
        if "method" not in table:
            return table
        if self.format < 3:  # it called `fast`'s own search pepg
            own = (table.method == "fast") & (table.placement == "pepg") & (table.experiment != "audio")
            table["placement"] = table.placement.mask(own, "optimised")
        if name == "attacks" and "untouched" not in table:  # format 1
            table = table.assign(untouched=table.control * table.examples, survival=float("nan"))
        return table.assign(variant=table.get("variant", table.method))

    def showing(self, choose: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        chosen = copy.copy(self)
        chosen.attacks = required(choose(required(self.attacks)))
        return chosen

    def analysed(self, kind: str) -> pd.DataFrame:
        """The runs that have this analysis, which a grid may skip."""
        return required(self.attacks.loc[[self.analysis(kind, run).exists() for run in self.attacks.run]])

    def analysis(self, kind: str, run: str) -> Path:
        return self.root / "analysis" / kind / run

    def _result(self, run: str) -> Result:
        return read_result(self.root / "attacks" / run)


def where(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    for column, value in wanted.items():
        table = table[table[column] == value]
    return table


class NotRun(Exception):
    """The experiment behind a figure was not part of this run."""


def required(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise NotRun
    return table
