"""Many runs in a few tidy tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis import published
from bugfool.analysis.grid import CELL, RUN, imagenet_runs
from bugfool.results.store import read_record

_COSTS = ["iterations", "classifier_passes", "seconds"]
_SHARES = ["natural_share", "survival", "control"]
_NETWORK = ["width", "critic_width", "resolution"]
_OUTCOME = ["status", "examples", *_COSTS, "survival", "control", "trained_on"]
_MEASURES = ["natural_share", "noise_natural_share", "snr", "silhouette_variety", "colour_variety"]
_COLUMNS = [
    *RUN,
    *("patch_size", "clean_label", "target_label", "solved", "untouched", *_OUTCOME, *_MEASURES),
    *("conditions", "examples_wanted", "snr_wanted", "batch", "max_passes", *_NETWORK),
    *("full_budget", "official_data", "hardware", "commit"),
]
HEADLINES = ["tasks", "solved", "solved_with_none_untouched", *_SHARES, *_COSTS]


def attacks_table(folders: Sequence[Path], measures: pd.DataFrame, wgan_steps: int) -> pd.DataFrame:
    """One row for each run, with the `measures` of its naturalness."""
    measured = measures.set_index("run").to_dict("index")
    rows = [_attack_row(folder) | measured.get(folder.name, {}) for folder in folders]
    for row in rows:
        row["full_budget"] = published.at_full_budget(row, wgan_steps)
    return pd.DataFrame(rows, columns=_COLUMNS)


def _attack_row(folder: Path) -> dict[str, Any]:
    record = read_record(folder)
    experiment, task, *cell = folder.name.split("-")
    settings = record.settings
    return {
        "run": folder.name,
        "experiment": experiment,
        "task": int(task),
        "model": record.model["name"],
        "size": record.patch_size if experiment == "audio" else int(cell[2]),
        "patch_size": record.patch_size,
        "commit": record.versions["commit"],
        "clean_label": record.clean[0].label,
        "target_label": record.target and record.target.label,
        "solved": record.status == "solved",
        "untouched": round((record.control or 0) * record.examples),
        "examples_wanted": settings["examples"],
        "snr_wanted": settings.get("snr"),
        "placement": settings.get("placement", "pepg"),
        "official_data": all(origin["official"] for origin in record.data.values()),
        "hardware": ", ".join(str(record.hardware[key]) for key in ("name", "training_precision")),
        **{key: settings[key] for key in ("method", "conditions", "batch", "max_passes")},
        **{key: record.disguise.get(key, settings.get(key)) for key in _NETWORK},
        **record.model_dump(include=set(_OUTCOME)),
    }


def analysis_table(attacks: pd.DataFrame, analysis: str, files: Mapping[str, Path]) -> pd.DataFrame:
    """One row for each run with examples that has this analysis: 'relocation', 'gradcam' or 'heatmap'."""
    columns, reduce = {
        "relocation": (["trials", "success"], lambda t: [len(t), t.success.mean()]),
        "gradcam": (["found", "random"], lambda t: [t.found[0], t.random[0]]),
        "heatmap": (["working_area"], lambda t: [t.success.mean()]),
    }[analysis]
    rows = [[run, *reduce(table)] for run, file in files.items() if len(table := pd.read_csv(file))]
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
                "solved_with_none_untouched": int((solved.untouched == 0).sum()),
                "examples": runs.examples.sum(),
                "untouched": runs.untouched.sum(),
                **{share: pooled(runs, share) for share in _SHARES},
                **{cost: solved[cost].median() for cost in _COSTS},
            }
        )
    return pd.DataFrame(rows, columns=None if rows else [*CELL, "snr_wanted", "tasks", "solved"])


def road_signs_table(cells: pd.DataFrame) -> pd.DataFrame:
    signs = cells[cells.experiment == "road_signs"]
    placement = signs.placement.where(signs["size"] == 128)
    return signs.assign(
        paper_iterations=placement.map(published.SIGN_ITERATIONS),
        paper_seconds=placement.map(published.SIGN_SECONDS),
    )


def headlines(cells: pd.DataFrame) -> dict[str, dict[str, float]]:
    def name(cell: pd.Series) -> str:
        if cell.experiment != "audio":
            return f"{cell.experiment}-{cell.method}-{cell.placement}-{cell['size']}"
        return f"audio-{cell.method}" + (f"-{cell.snr_wanted:g}dB" if pd.notna(cell.snr_wanted) else "")

    return {name(cell): cell[HEADLINES].dropna().to_dict() for _, cell in cells.iterrows()}


def caveats_of(attacks: pd.DataFrame, real_data: bool, origins: Mapping[str, Any]) -> str:
    tasks_of_cells = imagenet_runs(attacks).groupby(CELL).task.nunique()
    caveats = {
        "stand-in data": not real_data,
        "subsets or unofficial copies of the data": not all(each["official"] for each in origins.values()),
        "a subset of the tasks": (tasks_of_cells < published.TASKS).any(),
        "cut budgets": not attacks.full_budget.all(),
    }
    return ", ".join(caveat for caveat, applies in caveats.items() if applies)


def pooled(runs: pd.DataFrame, share: str) -> float:
    """A share over all examples of these runs, not over the runs."""
    measured = runs[runs.examples > 0].dropna(subset=share)
    if measured.empty:
        return float("nan")
    return (measured[share] * measured.examples).sum() / measured.examples.sum()
