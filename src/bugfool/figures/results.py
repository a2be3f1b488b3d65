"""A finished results folder, as the figures read it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis.summary import fullest_grid
from bugfool.attack.result import Result
from bugfool.attack.store import read_result
from bugfool.core.errors import refusing
from bugfool.core.files import read_json

_LATER_TABLES = ("survival", "defences")  # older results have neither


class Results:
    def __init__(self, root: Path) -> None:
        self.root = root
        with refusing(f"{root} holds no finished results (run the workflow, or `dvc pull`)", OSError):
            facts = read_json(root / "tables" / "scale.json")
        self.scale = facts["scale"]
        self.note = f"Scale: {self.scale}" + (f" ({facts['caveats']})" if facts["caveats"] else "")
        self.attacks = self.table("attacks")
        self.result = lru_cache(maxsize=32)(self._result)

    def table(self, name: str) -> pd.DataFrame:
        """`variant` is a method's name in figures. Tables of format 1 have their own."""
        file = self.root / "tables" / f"{name}.csv"
        if name in _LATER_TABLES and not file.exists():
            return pd.DataFrame()
        table = pd.read_csv(file).drop(columns=["scale", "caveats"])
        return table.assign(variant=table.get("variant", table.method)) if "method" in table else table

    def runs(self, **wanted: Any) -> pd.DataFrame:
        return where(self.attacks, **wanted)

    def grid(self, **wanted: Any) -> pd.DataFrame:
        """Runs of the fullest ImageNet experiment."""
        return self.runs(experiment=fullest_grid(self.attacks), **wanted)

    def analysed(self, kind: str, runs: pd.DataFrame) -> pd.DataFrame:
        """Those of the runs that have this analysis, which a grid may skip."""
        return required(runs.loc[[self.analysis(kind, run).exists() for run in runs.run]])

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
