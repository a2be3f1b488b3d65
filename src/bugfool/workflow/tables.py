"""The measurements among a job's inputs, as tidy tables. An input that it lacks gives an empty table."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis import listening
from bugfool.analysis.summary import analysis_table, attacks_table, caveats_of, cells_table
from bugfool.auditing.record import audits_table
from bugfool.core.files import read_json
from bugfool.figures.results import write_tables
from bugfool.workflow.job import Job

_ANALYSES = ("relocation", "gradcam", "heatmap")
_CLASSIFIERS = {
    "signs": "road signs",
    "digits": "digits",
    "speech": "speech, trained here",
    "audio": "speech, the one attacked",
}


def gathered(job: Job) -> dict[str, pd.DataFrame]:
    def by_folder(name: str) -> dict[str, Path]:
        return {Path(file).parent.name: Path(file) for file in job.input.get(name, [])}

    def joined(name: str, columns: list[str]) -> pd.DataFrame:
        return _stacked([pd.read_csv(file) for file in job.input.get(name, [])], columns)

    folders = [record.parent for record in by_folder("results").values()]
    attacks = attacks_table(folders, joined("naturalness", ["run"]), job.recipe["wgan_steps"])
    named = attacks.run.str.contains(r"-(?:exact|digital|physical)$")
    attacks, survival = attacks[~named], attacks[named]
    scores = [
        {"classifier": _CLASSIFIERS[name], **read_json(f)} for name, f in by_folder("accuracies").items()
    ]
    curves = [pd.read_csv(file).assign(network=name) for name, file in by_folder("curves").items()]
    return {
        "attacks": attacks,
        "survival": survival,
        "cells": cells_table(attacks),
        **{name: analysis_table(attacks, name, by_folder(name)) for name in _ANALYSES},
        "classifiers": pd.DataFrame(scores, columns=["classifier", "accuracy", "trained_on", "tested_on"]),
        "training": _stacked(curves, ["network"]),
        "defences": audits_table(by_folder("audits")),
        "mnist": joined("mnist", ["attack", "epsilon", "digits", "accuracy"]),
        "listening": joined("listening", listening.COLUMNS),
    }


def store(job: Job, tables: dict[str, pd.DataFrame], folder: Path) -> dict[str, Any]:
    """Write all that `Results` reads. Returns the scale and its caveats."""
    # The figures must not need the models, which a reader may not have pulled.
    for file in map(Path, job.input.get("wgan_samples", [])):
        (folder / file.parent.name).mkdir()
        shutil.copy(file, folder / file.parent.name)
    caveats = caveats_of(tables["attacks"], job.recipe["real_data"], job.data)
    facts = {"scale": job.recipe["scale"], "caveats": caveats}
    write_tables(folder, tables, facts)
    return facts


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    tables = [table for table in tables if len(table)]
    return pd.concat(tables) if tables else pd.DataFrame(columns=columns)
