"""Every figure, and the report that holds them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis.summary import HEADLINES
from bugfool.core.files import atomic_file
from bugfool.core.tables import write_table
from bugfool.figures import audio, charts, defences, digits, galleries, maps
from bugfool.figures.pages import embedded, embedded_sound, write_page
from bugfool.figures.results import NotRun, Results
from bugfool.figures.theme import Drawn, panels, say, theme

_DRAWINGS: dict[str, Callable[[Results], Drawn]] = {
    "fig01_concept": galleries.concept,
    "fig02_moths": galleries.moths,
    "fig03_road_signs": galleries.road_sign_examples,
    "fig04_success": charts.success,
    "fig05_iterations": charts.iterations,
    "fig06_examples": galleries.imagenet_examples,
    "fig07_relocation": charts.relocation,
    "fig08_relocated_random": galleries.relocated_random,
    "fig09_relocated_pepg": galleries.relocated_pepg,
    "fig10_heatmap": maps.heatmaps,
    "fig11_gradcam": maps.grad_cams,
    "success_against_naturalness": charts.success_against_naturalness,
    "survival": charts.survival,
    "defences": defences.defences,
    "pepg_progress": charts.pepg_progress,
    "audio_spectrograms": audio.spectrograms,
    "audio_snr": audio.success_against_snr,
    "mnist_accuracy": digits.accuracy_against_epsilon,
    "mnist_digits": digits.digit_examples,
    "training": charts.training,
}
_SHARES = {"natural_share", "survival", "control", "accuracy"}


def write_report(root: Path, captions: Mapping[str, Mapping[str, str]]) -> None:
    """Draw the figures and report.html from the results under `root`. Captions are by section and name."""
    results = Results(root)
    sections = {
        section: [
            {"caption": caption, "image": _write_figure(results, name)} for name, caption in figures.items()
        ]
        for section, figures in captions.items()
    }
    cells, signs = results.table("cells"), results.table("road_signs")
    grid = ["variant", "placement", "size", *HEADLINES]
    tables = {
        "claims": results.table("claims"),
        "Road signs": signs.reindex(columns=[*grid, "paper_iterations", "paper_seconds"]),
        "ImageNet": cells[cells.experiment.isin(["inception", "light"])].reindex(columns=["model", *grid]),
        "Audio": cells[cells.experiment == "audio"].reindex(columns=["variant", "snr_wanted", *HEADLINES]),
        "Defences": results.table("defences").filter(regex="^(?!.*_(low|high)$)"),
        "MNIST": results.table("mnist"),
        "Training": results.table("classifiers"),
        "listening": results.table("listening"),
    }
    write_page(
        root / "report.html",
        "report.html.j2",
        note=results.note,
        scale=results.scale,
        hardware=results.attacks.hardware.unique(),
        sections=sections,
        tables={name: _as_text(table) for name, table in tables.items()},
        players=_players(results),
    )


def _write_figure(results: Results, name: str) -> str:
    """Returns the picture for a page, or nothing if its experiment was not run."""
    with theme():
        try:
            figure, table = _DRAWINGS[name](results)
            drawn = True
        except NotRun:
            (figure, [[axes]]), table, drawn = panels(1, 1, 5, 2), pd.DataFrame(), False
            say(axes, "not part of this run")
        figure.supxlabel(results.note, fontsize=7, color="0.35")
        for suffix in ("png", "pdf"):
            with atomic_file(results.root / "figures" / f"{name}.{suffix}") as draft:
                figure.savefig(draft, metadata={"CreationDate": None} if suffix == "pdf" else None)
            figure.set_layout_engine("none")  # laying out once is enough, and is half of the work
    write_table(results.root / "figures" / f"{name}.csv", table.assign(scale=results.note))
    return embedded((results.root / "figures" / f"{name}.png").read_bytes(), "image/png") if drawn else ""


def _as_text(table: pd.DataFrame) -> list[dict[str, str]]:
    def text(column: str, value: Any) -> str:
        if pd.isna(value):
            return "\N{EN DASH}"
        if column in _SHARES or column.endswith("_accuracy"):
            return f"{value:.2%}" if column == "accuracy" else f"{value:.0%}"
        return (
            str(value) if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        )

    return [
        {c.replace("_", " "): text(c, value) for c, value in row.items()} for row in table.to_dict("records")
    ]


def _players(results: Results) -> dict[str, str]:
    players = {}
    for run in audio.paper_clip_runs(results).itertuples():
        result = results.result(run.run)
        players[f'"{run.clean_label}", clean'] = embedded_sound(result.overlay.scenes[0])
        for example in result.attacked(slice(1)):
            players[f'"{run.clean_label}" read as "{run.target_label}": {run.variant}'] = embedded_sound(
                example
            )
    return players
