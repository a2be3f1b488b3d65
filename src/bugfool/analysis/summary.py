"""Many runs in a few tidy tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.attack.store import RECORD, read_record

Run = Mapping[str, Any]  # its experiment and task, and the folders of its attack and analyses

CELL = ["experiment", "model", "method", "variant", "placement", "size"]
RUN = ["run", "task", *CELL]
_OUTCOME = ["status", "examples", "iterations", "classifier_passes", "seconds", "control", "trained_on"]
_MEASURES = ["natural_share", "noise_natural_share", "snr", "silhouette_variety", "colour_variety"]
_COLUMNS = [
    *RUN,
    *("clean_label", "target_label", "solved", *_OUTCOME, *_MEASURES),
    *("examples_wanted", "snr_wanted", "batch", "max_passes", "full_budget", "official_data", "hardware"),
]
_PAPER_ITERATIONS = {"road_signs": 20_000}


def attacks_table(runs: Sequence[Run]) -> pd.DataFrame:
    """One row for each run."""
    rows = [_attack_row(run) for run in runs if (run["attack"] / RECORD).exists()]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _attack_row(run: Run) -> dict[str, Any]:
    record = read_record(run["attack"])
    settings, is_audio = record.settings, run["experiment"] == "audio"
    iterations = settings["max_passes"] / settings["batch"]
    needed = _PAPER_ITERATIONS.get(run["experiment"], 50_000) if settings["method"] == "paper" else 2500
    measured = _table_in(run["naturalness"])
    return {
        "run": run["attack"].name,
        "experiment": run["experiment"],
        "task": run["task"],
        "model": record.model["name"],
        "variant": record.disguise["variant"],
        "size": record.patch_size,
        "clean_label": record.clean[0].label,
        "target_label": record.target and record.target.label,
        "solved": record.status == "solved",
        "examples_wanted": settings["examples"],
        "snr_wanted": settings["snr"] if is_audio and settings["method"] == "fast" else None,
        "full_budget": settings["examples"] >= 100 and iterations >= needed,
        "official_data": all(origin["official"] for origin in record.data.values()),
        "hardware": ", ".join(str(record.hardware[key]) for key in ("name", "training_precision")),
        **{key: settings[key] for key in ("method", "placement", "batch", "max_passes")},
        **record.model_dump(include=set(_OUTCOME)),
        **({} if measured is None else measured.iloc[0].to_dict()),
    }


def analysis_table(runs: Sequence[Run], attacks: pd.DataFrame, analysis: str) -> pd.DataFrame:
    """One row for each run that has this analysis: 'relocation', 'gradcam' or 'heatmap'."""
    columns, reduce = {
        "relocation": (["trials", "success"], lambda t: [len(t), t.success.mean()]),
        "gradcam": (["found", "random"], lambda t: [t.found[0], t.random[0]]),
        "heatmap": (["working_area"], lambda t: [t.success.mean()]),
    }[analysis]
    tables = {run["attack"].name: _table_in(run[analysis]) for run in runs if analysis in run}
    rows = [[name, *reduce(table)] for name, table in tables.items() if table is not None]
    return attacks[[*RUN, "trained_on"]].merge(pd.DataFrame(rows, columns=["run", *columns]), on="run")


def cells_table(attacks: pd.DataFrame) -> pd.DataFrame:
    """One row for each cell of the grid. Costs are medians over solved tasks; shares are pooled."""
    rows = []
    for cell, runs in attacks.groupby([*CELL, "snr_wanted"], dropna=False, sort=False):
        solved = runs[runs.solved]
        rows.append(
            {
                **dict(zip([*CELL, "snr_wanted"], cell, strict=True)),
                "tasks": int((runs.status != "already_target").sum()),
                "solved": len(solved),
                "examples": runs.examples.sum(),
                "natural_share": pooled(runs, "natural_share"),
                "control": runs.control.astype(float).mean(),
                **{cost: solved[cost].median() for cost in ("iterations", "classifier_passes", "seconds")},
            }
        )
    return pd.DataFrame(rows, columns=None if rows else [*CELL, "snr_wanted", "tasks", "solved"])


def pooled(runs: pd.DataFrame, share: str) -> float:
    """A share over all examples of these runs, not over the runs."""
    measured = runs[runs.examples > 0].dropna(subset=share)
    return (
        (measured[share] * measured.examples).sum() / measured.examples.sum()
        if len(measured)
        else float("nan")
    )


def imagenet_runs(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.experiment.isin(["inception", "light"])]


def fullest_grid(attacks: pd.DataFrame) -> str | None:
    """The ImageNet experiment with the most cells."""
    counts = imagenet_runs(attacks).drop_duplicates(CELL).experiment.value_counts()
    return counts.idxmax() if len(counts) else None


def _table_in(folder: Path) -> pd.DataFrame | None:
    return pd.read_csv(folder / "table.csv") if (folder / "table.csv").exists() else None
