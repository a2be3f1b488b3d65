"""The tables and charts that git keeps. Runs take hours, so each adds its rows to those that are there."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch

from bugfool.analysis.claims import claims_table
from bugfool.analysis.findings import FEWEST_TASKS
from bugfool.analysis.grid import CELL
from bugfool.analysis.summary import caveats_of, cells_table
from bugfool.core.errors import InputError
from bugfool.core.pictures import on_white, read_picture, resized, sheet, to_bytes, write_picture
from bugfool.figures.drawings import write_figure
from bugfool.figures.results import Results, write_tables
from bugfool.figures.theme import panels, show, theme

_OF_RUNS = ("attacks", "survival", "relocation", "gradcam", "heatmap")
_OTHERS = ("defences", "mnist", "listening")
_CHARTS = (
    *("fig04_success", "fig05_iterations", "fig07_relocation", "success_against_naturalness"),
    *("survival", "defences", "audio_snr", "mnist_accuracy"),
)
_PATCHES, _SIDE = 8, 128  # of a run, in its row of the sheet


def add_to_reference(results: Results, pictures: Sequence[Path], folder: Path) -> None:
    """`pictures` are figures that no table could redraw. None may show a data set's photographs."""
    if "stand-in" in results.caveats:
        raise InputError("a run on stand-in data is no reference: choose scale=small or scale=paper")
    tables = _merged(results, Results(folder, folder) if (folder / "attacks.csv").exists() else None)
    attacks = tables["attacks"]
    tables |= {"cells": cells_table(attacks), "claims": claims_table(tables, real_data=True)}
    caveats = caveats_of(attacks, True, {"all": {"official": attacks.official_data.all()}})
    write_tables(folder, tables, {"scale": results.scale, "caveats": caveats})

    reference = Results(folder, folder)
    reference.attacks = _charted(reference.attacks)
    for name in _CHARTS:
        write_figure(reference, name, folder, png_only=True)
    for picture in pictures:
        shutil.copy(picture, folder)
    for run in _with_moths(results.attacks).run:
        write_picture(folder / "patches" / f"{run}.png", _row(results.result(run).examples.patches))
    _write_sheet(_with_moths(attacks), folder)


def _merged(results: Results, earlier: Results | None) -> dict[str, pd.DataFrame]:
    tables = {name: results.table(name) for name in (*_OF_RUNS, *_OTHERS)}
    repeated = {*tables["attacks"].run, *tables["survival"].run}
    for name, new in tables.items() if earlier else ():
        assert earlier
        old = earlier.table(name)
        kept = old[~old.run.isin(repeated)] if name in _OF_RUNS else old[: 0 if len(new) else None]
        if len(kept):
            tables[name] = pd.concat([new, kept], ignore_index=True) if len(new) else kept
    for name in _OF_RUNS:
        tables[name] = tables[name].sort_values("run", ignore_index=True).drop(columns="variant")
    return tables


def _charted(attacks: pd.DataFrame) -> pd.DataFrame:
    """Bars show only the tasks that all share, so a cell that has barely begun would empty the others."""
    begun = attacks.groupby(CELL).run.transform("size") >= FEWEST_TASKS
    return attacks[begun | (attacks.experiment == "audio")]


def _with_moths(attacks: pd.DataFrame) -> pd.DataFrame:
    return attacks[(attacks.method == "paper") & (attacks.experiment != "audio") & (attacks.examples > 0)]


def _row(patches: torch.Tensor) -> torch.Tensor:
    """Evenly spaced from the first to the last, so that it is no choice of the best."""
    chosen = patches[torch.linspace(0, len(patches) - 1, min(_PATCHES, len(patches))).round().long()]
    return to_bytes(on_white(sheet(resized(chosen / 255, _SIDE), _PATCHES)[None]))[0]


def _write_sheet(runs: pd.DataFrame, folder: Path) -> None:
    if runs.empty:
        return
    with theme():
        figure, axes = panels(len(runs), 1, 7, 1.1)
        for [row], run in zip(axes, runs.itertuples(), strict=True):
            title = f"{run.run}: {run.examples} examples, {run.natural_share:.0%} natural"
            show(row, read_picture(folder / "patches" / f"{run.run}.png"), title)
        figure.savefig(folder / "patches.png")
