"""The methods side by side, on many examples."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
import torch

from benchmarks.contenders import Setup, ours
from benchmarks.second_judge import second_opinion
from bugfool.core.pictures import sheet, write_picture
from bugfool.figures.theme import panels, theme


def _run_contender(setup: Setup, name: str) -> list[tuple[dict[str, Any], Any]]:
    runs = [ours(setup, n, method=name) for n in setup.tasks]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    facts = {"contender": name, "peak_mib": peak}
    return [
        ({"task": n, **facts, **row}, patches.numpy())
        for n, (row, patches) in zip(setup.tasks, runs, strict=True)
    ]


def contest(setup: Setup, contenders: list[str], out: Path) -> pd.DataFrame:
    """Each contender in a process of its own, so that its peak memory is its own."""
    rows = []
    for name in contenders:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs = process.submit(_run_contender, setup, name).result()
        for row, stored in runs:
            if len(patches := torch.from_numpy(stored)):
                write_picture(
                    out / f"{name}-{setup.size}-{row['task']}.png",
                    sheet(patches[:: max(1, len(patches) // 10)][:10]),
                )
            rows.append(
                row | {"second_judge": second_opinion(patches), "solved": row["examples"] >= setup.examples}
            )
    table = pd.DataFrame(rows)
    out.mkdir(parents=True, exist_ok=True)
    _draw(table, setup, out / "success_against_naturalness.png")
    return table


def _draw(table: pd.DataFrame, setup: Setup, path: Path) -> None:
    with theme():
        figure, [[axes]] = panels(1, 1, 5, 3.4)
        found = table.assign(
            found=table.examples / setup.examples, natural_share=table.natural_share.astype(float).fillna(0)
        )
        sns.scatterplot(
            found, x="natural_share", y="found", hue="contender", style="contender", s=70, alpha=0.8, ax=axes
        )
        title = f"{setup.model}, {setup.size} px; one mark for each task"
        axes.set(
            xlim=(-0.05, 1.05), ylim=(-0.05, 1.05), title=title, xlabel="natural share (0 if no example)"
        )
        axes.set_ylabel(f"share of {setup.examples} examples found in {setup.seconds:.0f} s")
        figure.savefig(path)
