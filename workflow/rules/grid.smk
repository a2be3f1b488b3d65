# The runs that params.yaml asks for. A run's name is its wildcards: light-07-paper-pepg-128.

import pandas as pd

from bugfool.analysis import grid as selection
from bugfool.datasets.paper_inputs import WORDS

GRIDS = PARAMS.grids()
AUDIO = SCALE.audio
METHODS = PARAMS.methods or ["fast", "paper"]
RUN = "{experiment}-{task}-{method}-{placement}-{size}{suffix}"
AUDIO_RUN = "audio-{task}-{method}{level}{suffix}"
MAPPED_TASKS = 10  # a heatmap costs a pass for each place


wildcard_constraints:
    experiment="inception|light|road_signs",
    task=r"\d+",
    method=r"\w+",
    placement="optimised|pepg|random",
    size=r"\d+",
    resolution=r"\d+",
    suffix="(-exact|-digital|-physical|-square)?",
    level=r"(--?[\d.]+dB)?",


def picture_runs():
    return [
        (f"{name}-{task:02}-{method}-{placement}-{size}", task, name, name, method, placement, size)
        for name, grid in GRIDS.items()
        for method, placement, size, tasks in PARAMS.cells(grid)
        for task in tasks
    ]


def audio_runs(tasks, methods, snr):
    return [
        (
            f"audio-{task:03}-{method}" + f"-{snr:g}dB" * (method == "fast"),
            task,
            "audio",
            "",
            method,
            "pepg",
            0,
        )
        for task in tasks
        for method in methods
        if method in METHODS and "audio" in PARAMS.running
    ]


def survival_runs():
    """Beyond the paper: the same attack under each of the conditions, which end its name."""
    runs = [
        run for run, *_ in audio_runs(AUDIO.survival.tasks if AUDIO.survival else [], ["fast"], AUDIO.snr)
    ]
    for name, planned in PLANNED[PLANNED.placement == "optimised"].groupby("experiment"):
        if survival := getattr(GRIDS[name], "survival", None):
            runs += [f"{name}-{task:02}-fast-optimised-{planned['size'].max()}" for task in survival.tasks]
    return expand("{run}-{conditions}", run=runs, conditions=["exact", "digital", "physical"])


def having(key):
    """The planned runs of each grid that sets this key."""
    return PLANNED[
        PLANNED.experiment.isin([name for name, grid in GRIDS.items() if getattr(grid, key, None)])
    ]


def results_of(runs):
    return expand(f"{RESULTS}/attacks/{{run}}/result.json", run=list(runs))


def files_of(run):
    names = ("result.json", "patches.npz", "examples.csv", "history.csv")
    return [f"{RESULTS}/attacks/{run}/{name}" for name in names]


# The first audio tasks are the paper's own clips; the rest come from the testing list.
PAPER_CLIPS = range(len(WORDS))
PLANNED = pd.DataFrame(
    [
        *picture_runs(),
        *audio_runs(PAPER_CLIPS, ["fast", "paper"], AUDIO.snr),
        *(run for snr in sorted(AUDIO.snr_sweep) for run in audio_runs(PAPER_CLIPS, ["fast"], snr)),
        *audio_runs(range(len(WORDS), len(WORDS) + AUDIO.clips), ["fast"], AUDIO.snr),
    ],
    columns=selection.RUN,
).drop_duplicates()
SURVIVAL_RUNS = survival_runs()
RUNS = [*PLANNED.run, *SURVIVAL_RUNS]
MAPPED = having("heatmap_stride").query("placement != 'random'")
ANALYSED = {
    "naturalness": RUNS,
    "relocation": list(having("relocated_examples").run),
    "gradcam": list(MAPPED.run),
    "heatmap": list(MAPPED.run[MAPPED.task.rank(method="dense") <= MAPPED_TASKS]),
}
RESOLUTIONS = sorted(set(having("paper").query("method == 'paper'")["size"])) if SCALE.wgan else []
