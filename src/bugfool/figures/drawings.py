"""Each figure's drawing, and its files."""

from collections.abc import Callable
from pathlib import Path

from bugfool.core.files import atomic_file
from bugfool.core.tables import write_table
from bugfool.figures import audio, charts, defences, digits, galleries, maps
from bugfool.figures.results import NotRun, Results
from bugfool.figures.shown import SHOWN
from bugfool.figures.theme import Drawn, theme

DRAWINGS: dict[str, Callable[[Results], Drawn]] = {
    "fig01_concept": galleries.concept,
    "fig02_moths": galleries.moths,
    "fig03_road_signs": galleries.examples,
    "fig04_success": charts.success,
    "fig05_iterations": charts.iterations,
    "fig06_examples": galleries.examples,
    "fig07_relocation": charts.relocation,
    "fig08_relocated_random": galleries.relocated,
    "fig09_relocated_pepg": galleries.relocated,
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


def write_figure(results: Results, name: str, folder: Path, *, png_only: bool = False) -> bool:
    """As PNG and PDF, with the table behind it. False if its experiment was not run."""
    with theme():
        try:
            choose = SHOWN[name].runs
            figure, table = DRAWINGS[name](results.showing(choose) if choose else results)
        except NotRun:
            return False
        figure.supxlabel(results.note, fontsize=7, color="0.35")
        for suffix in ("png",) if png_only else ("png", "pdf"):
            with atomic_file(folder / f"{name}.{suffix}") as draft:
                figure.savefig(draft, metadata={"CreationDate": None} if suffix == "pdf" else None)
            figure.set_layout_engine("none")  # laying out once is enough, and is half of the work
    if not png_only:
        write_table(folder / f"{name}.csv", table.assign(scale=results.note))
    return True
