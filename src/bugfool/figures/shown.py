"""What each figure shows. The workflow makes only that for it, so this module must be quick to import."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from bugfool.analysis.grid import fullest_grid, imagenet_runs, on_shared_tasks

type Runs = pd.DataFrame
_MAPPED_TASKS, _PROGRESS_TASKS, _PAPER_CLIPS = 3, 5, 2


class Shown(NamedTuple):
    section: str
    runs: Callable[[Runs], Runs] | None = None
    needs: tuple[str, ...] = ()  # analyses of those runs, or other inputs of the rule `tables`


def _first_tasks(runs: Runs, count: int) -> Runs:
    return runs[runs.task.rank(method="dense") <= count]


def _largest(runs: Runs) -> Runs:
    return runs[runs["size"] == runs["size"].max()]


def _first_sign(runs: Runs) -> Runs:
    return _first_tasks(runs[runs.experiment == "road_signs"], 1)


def _placed_sign(runs: Runs) -> Runs:
    signs = _largest(_first_sign(runs))
    return signs if (signs.placement == "random").all() else signs[signs.placement != "random"]


def square_run(run: str) -> str:
    """The run with a free square, on the task and at the size of this one."""
    experiment, task, _, _, size = run.split("-")
    return f"{experiment}-{task}-fast-optimised-{size}-square"


def _compared(runs: Runs) -> Runs:
    return on_shared_tasks(imagenet_runs(runs))


def _one_task_a_series(runs: Runs) -> Runs:
    """Successive methods and placements show successive tasks, among those that they ran at every size."""
    chosen = []
    for number, (_, series) in enumerate(imagenet_runs(runs).groupby(["experiment", "method", "placement"])):
        tasks = sorted(set(on_shared_tasks(series).task))
        chosen += list(series.run[series.task == tasks[number % len(tasks)]]) if tasks else []
    return runs[runs.run.isin(chosen)]


def _placed(runs: Runs, *, at_random: bool = False) -> Runs:
    return runs[(runs.experiment == fullest_grid(runs)) & ((runs.placement == "random") == at_random)]


def _mapped(runs: Runs) -> Runs:
    return _first_tasks(_placed(runs), _MAPPED_TASKS)


def _with_pepg(runs: Runs) -> Runs:
    placed = _placed(runs)
    return _first_tasks(_largest(placed[placed.placement == "pepg"]), _PROGRESS_TASKS)


def _paper_clips(runs: Runs) -> Runs:
    return runs[(runs.experiment == "audio") & (runs.task < _PAPER_CLIPS)]


def heard(runs: Runs) -> Runs:
    """The paper's two clips, under each method at the main signal-to-noise ratio."""
    return _paper_clips(runs).drop_duplicates(["task", "method"])


_JUDGED = ("naturalness",)
SHOWN = {
    "fig01_concept": Shown("Road signs", _placed_sign, _JUDGED),
    "fig03_road_signs": Shown("Road signs", _first_sign, _JUDGED),
    "fig02_moths": Shown("ImageNet", needs=("generator", "wgan_samples")),
    "fig04_success": Shown("ImageNet", _compared, _JUDGED),
    "fig05_iterations": Shown("ImageNet", _compared),
    "fig06_examples": Shown("ImageNet", _one_task_a_series, _JUDGED),
    "success_against_naturalness": Shown(
        "ImageNet", lambda runs: on_shared_tasks(runs[runs.experiment != "audio"]), _JUDGED
    ),
    "fig07_relocation": Shown("Analysis", _compared, ("relocation", *_JUDGED)),
    "fig08_relocated_random": Shown("Analysis", lambda runs: _placed(runs, at_random=True), ("relocation",)),
    "fig09_relocated_pepg": Shown("Analysis", _placed, ("relocation",)),
    "fig10_heatmap": Shown("Analysis", _mapped, ("heatmap",)),
    "fig11_gradcam": Shown("Analysis", _mapped, ("gradcam",)),
    "pepg_progress": Shown("Analysis", _with_pepg),
    "survival": Shown("Transformations", needs=("survival",)),
    "defences": Shown("Defences", needs=("audits",)),
    "audio_spectrograms": Shown("Audio", heard, _JUDGED),
    "audio_snr": Shown("Audio", lambda runs: _paper_clips(runs[runs.method == "fast"]), _JUDGED),
    "mnist_accuracy": Shown("MNIST", needs=("mnist",)),
    "mnist_digits": Shown("MNIST", needs=("mnist",)),
    "training": Shown("Training", needs=("curves",)),
}
