"""Gather every job's measurements in tables/ and metrics.json."""

import shutil
from pathlib import Path

import pandas as pd

from bugfool.analysis import listening
from bugfool.analysis.claims import claims_table
from bugfool.analysis.summary import (
    analysis_table,
    attacks_table,
    caveats_of,
    cells_table,
    headlines,
    road_signs_table,
)
from bugfool.auditing.record import audits_table
from bugfool.core.files import read_json, write_json
from bugfool.core.tables import write_table
from bugfool.workflow.job import running

CLASSIFIERS = {
    "signs": "road signs",
    "digits": "digits",
    "speech": "speech, trained here",
    "audio": "speech, the one attacked",
}


def by_folder(files: list[str]) -> dict[str, Path]:
    return {Path(file).parent.name: Path(file) for file in files}


def joined(files: list[str], columns: list[str]) -> pd.DataFrame:
    tables = [table for table in map(pd.read_csv, files) if len(table)]
    return pd.concat(tables) if tables else pd.DataFrame(columns=columns)


with running(snakemake) as job:
    scale, real_data = job.recipe["scale"], job.recipe["real_data"]
    folders = [Path(record).parent for record in job.input.results]
    attacks = attacks_table(folders, joined(job.input.naturalness, ["run"]), job.recipe["wgan_steps"])
    named = attacks.run.str.contains(r"-(?:exact|digital|physical)$")
    attacks, survival = attacks[~named], attacks[named]
    cells = cells_table(attacks)
    scores = {CLASSIFIERS[name]: read_json(file) for name, file in by_folder(job.input.accuracies).items()}
    curves = [pd.read_csv(file).assign(network=name) for name, file in by_folder(job.input.curves).items()]
    tables = {
        "attacks": attacks,
        "survival": survival,
        "cells": cells,
        "road_signs": road_signs_table(cells),
        **{
            name: analysis_table(attacks, name, by_folder(job.input[name]))
            for name in ("relocation", "gradcam", "heatmap")
        },
        "classifiers": pd.DataFrame(
            scores.values(), list(scores), ["accuracy", "trained_on", "tested_on"]
        ).reset_index(names="classifier"),
        "training": pd.concat(
            [curve for curve in curves if len(curve)] or [pd.DataFrame(columns=["network"])]
        ),
        "defences": audits_table(by_folder(job.input.audits)),
        "mnist": joined(job.input.mnist, ["attack", "epsilon", "digits", "accuracy"]),
        "listening": joined(job.input.listening, listening.COLUMNS),
    }
    tables["claims"] = claims_table(tables, real_data)

    # The figures must not need the models, which a reader may not have pulled.
    for name, file in by_folder(job.input.wgan_samples).items():
        (job.folder / name).mkdir()
        shutil.copy(file, job.folder / name)

    facts = {"scale": scale, "caveats": caveats_of(attacks, real_data, job.data)}
    for name, table in tables.items():
        write_table(job.folder / f"{name}.csv", table.assign(**facts))
    write_json(Path(job.output.scale), facts | {"inputs": job.digest})
    generator = [read_json(Path(file)) for file in job.input.generator]
    metrics = {
        "attacks": headlines(cells),
        "classifiers": scores,
        "generator": generator[0] if generator else {},
    }
    write_json(Path(job.output.metrics), facts | metrics)
