"""Gather every job's measurements in tables/ and metrics.json."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis import listening
from bugfool.analysis.claims import PAPER_SIGN_ITERATIONS, PAPER_SIGN_SECONDS, PAPER_TASKS, claims_table
from bugfool.analysis.summary import Run, analysis_table, attacks_table, cells_table, imagenet_runs
from bugfool.core.files import read_json, write_json
from bugfool.core.tables import write_table
from bugfool.steps.workspace import Workspace

_CLASSIFIERS = {
    "signs": "road signs",
    "digits": "digits",
    "speech": "speech, trained here",
    "audio_tasks": "speech, the one attacked",
}
_CELL_METRICS = ["tasks", "solved", "natural_share", "control", "iterations", "classifier_passes", "seconds"]


def run(work: Workspace, scale: dict[str, Any], runs: list[Run], others: dict[str, Path]) -> None:
    def table_of(name: str, columns: list[str]) -> pd.DataFrame:
        return pd.read_csv(others[name] / "table.csv") if name in others else pd.DataFrame(columns=columns)

    attacks = attacks_table(runs)
    attacks["full_budget"] &= (attacks.method != "paper") | scale["full_pretraining"]
    cells = cells_table(attacks)
    scores = {
        name: read_json(others[job] / "metrics.json") for job, name in _CLASSIFIERS.items() if job in others
    }
    curves = [
        pd.read_csv(f / "curve.csv").assign(network=n)
        for n, f in others.items()
        if (f / "curve.csv").exists()
    ]
    tables = {
        "attacks": attacks,
        "cells": cells,
        "road_signs": _beside_the_paper(cells[cells.experiment == "road_signs"]),
        **{name: analysis_table(runs, attacks, name) for name in ("relocation", "gradcam", "heatmap")},
        "classifiers": pd.DataFrame(
            scores.values(), list(scores), ["accuracy", "trained_on", "tested_on"]
        ).reset_index(names="classifier"),
        "training": pd.concat(curves, ignore_index=True),
        "mnist": table_of("mnist", ["attack", "epsilon", "digits", "accuracy"]),
        "listening": table_of("listening", listening.COLUMNS),
    }
    tables["claims"] = claims_table(tables, scale["real_data"])

    # The figures must not need the models, which a reader may not have pulled.
    for name in (name for name in others if name.startswith("wgan")):
        (work.folder / name).mkdir()
        shutil.copy(others[name] / "samples.png", work.folder / name)

    caveats = _caveats(scale["real_data"], work.data, attacks)
    for name, table in tables.items():
        write_table(work.folder / f"{name}.csv", table.assign(scale=scale["name"], caveats=caveats))
    write_json(work.folder / "scale.json", {"scale": scale["name"], "caveats": caveats})
    metrics = {
        "scale": scale["name"],
        "caveats": caveats,
        "attacks": {_cell_name(cell): cell[_CELL_METRICS].dropna().to_dict() for _, cell in cells.iterrows()},
        "classifiers": scores,
        "generator": read_json(others["samples"] / "metrics.json") if "samples" in others else {},
    }
    write_json(work.folder.parent / "metrics.json", metrics)


def _caveats(real_data: bool, data: dict[str, Any], attacks: pd.DataFrame) -> str:
    caveats = {
        "stand-in data": not real_data,
        "subsets or unofficial copies of the data": not all(origin["official"] for origin in data.values()),
        "a subset of the tasks": 0 < imagenet_runs(attacks).task.nunique() < PAPER_TASKS,
        "cut budgets": not attacks.full_budget.all(),
    }
    return ", ".join(caveat for caveat, applies in caveats.items() if applies)


def _beside_the_paper(cells: pd.DataFrame) -> pd.DataFrame:
    placement = cells.placement.where(cells["size"] == 128)
    return cells.assign(
        paper_iterations=placement.map(PAPER_SIGN_ITERATIONS), paper_seconds=placement.map(PAPER_SIGN_SECONDS)
    )


def _cell_name(cell: pd.Series) -> str:
    if cell.experiment != "audio":
        return f"{cell.experiment}-{cell.method}-{cell.placement}-{cell['size']}"
    return f"audio-{cell.method}" + (f"-{cell.snr_wanted:g}dB" if pd.notna(cell.snr_wanted) else "")
