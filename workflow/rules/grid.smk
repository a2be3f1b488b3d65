# The runs that params.yaml asks for. A run's name is its wildcards: light-07-paper-pepg-128.

from itertools import product

from bugfool.datasets.paper_inputs import WORDS

GRIDS = PARAMS.grids()
AUDIO = SCALE.audio
RUN = "{experiment}-{task}-{method}-{placement}-{size}{conditions}"
AUDIO_RUN = "audio-{task}-{method}{level}{conditions}"
MAPPED_TASKS = 10  # a heatmap costs a pass for each place


wildcard_constraints:
    experiment="inception|light|road_signs",
    task=r"\d+",
    method="fast|paper",
    placement="pepg|random",
    size=r"\d+",
    resolution=r"\d+",
    conditions="(-exact|-digital|-physical)?",
    level=r"(--?[\d.]+dB)?",


def picture_runs(experiments=GRIDS, methods=PARAMS.methods, placements=PARAMS.placements, tasks=50):
    return [
        f"{name}-{task:02}-{method}-{placement}-{size}"
        for name, grid in GRIDS.items()
        for task, method, placement, size in product(
            range(grid.tasks), grid.methods, grid.placements, grid.sizes
        )
        if name in experiments
        and method in methods
        and placement in placements
        and task < min(tasks, grid.tasks_of(placement, size))
    ]


def audio_runs(tasks, methods, snr):
    return [
        f"audio-{task:03}-{method}" + (f"-{snr:g}dB" if method == "fast" else "")
        for task in tasks
        for method in PARAMS.methods
        if method in methods and "audio" in PARAMS.experiments
    ]


def results_of(runs):
    return expand(f"{RESULTS}/attacks/{{run}}/result.json", run=runs)


def starting(prefix, method=""):
    return [run for run in RUNS if run.startswith(f"{prefix}-") and f"-{method}" in run]


def files_of(run):
    names = ("result.json", "patches.npz", "examples.csv", "history.csv")
    return [f"{RESULTS}/attacks/{run}/{name}" for name in names]


IMAGENET = ("inception", "light")
RELOCATED = [name for name in IMAGENET if name in GRIDS and GRIDS[name].relocated_examples]
MAPPED = [name for name in IMAGENET if name in GRIDS and GRIDS[name].heatmap_stride]
# The first audio tasks are the paper's own clips; the rest come from the testing list.
PAPER_CLIPS = range(len(WORDS))
HEARD_RUNS = audio_runs(PAPER_CLIPS, ["fast", "paper"], AUDIO.snr)
AUDIO_RUNS = [
    *HEARD_RUNS,
    *(
        run
        for snr in sorted(set(AUDIO.snr_sweep) - {AUDIO.snr})
        for run in audio_runs(PAPER_CLIPS, ["fast"], snr)
    ),
    *audio_runs(range(len(WORDS), len(WORDS) + AUDIO.clips), ["fast"], AUDIO.snr),
]
# Beyond the paper: the same attack under each of the conditions, which end its name.
SURVIVAL_RUNS = [
    f"{run}-{conditions}"
    for run in [
        *(
            f"{name}-{task:02}-fast-pepg-{max(grid.sizes)}"
            for name, grid in GRIDS.items()
            if name in IMAGENET
            and grid.survival
            and grid.sizes
            and "fast" in grid.methods
            and "pepg" in grid.placements
            for task in grid.survival.tasks
        ),
        *audio_runs(AUDIO.survival.tasks if AUDIO.survival else [], ["fast"], AUDIO.snr),
    ]
    for conditions in ("exact", "digital", "physical")
]
RUNS = picture_runs() + AUDIO_RUNS + SURVIVAL_RUNS
RESOLUTIONS = sorted({int(run.split("-")[-1]) for run in picture_runs(methods=["paper"]) if SCALE.wgan})
