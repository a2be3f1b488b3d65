"""The schema of params.yaml, and reading it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from ruamel.yaml import YAML, YAMLError

from bugfool.core.errors import InputError, refusing
from bugfool.core.settings import (
    Batch,
    Decibels,
    ExampleCount,
    MethodName,
    PlacementName,
    RunnerSettings,
    Seed,
    Settings,
    Share,
    Size,
    TextureSettings,
)

ScaleName = Literal["demo", "small", "paper"]
Experiment = Literal["inception", "light", "road_signs", "defences", "audio", "mnist"]
MothSet = Literal["costa_rica", "eu"]
TaskCount = Annotated[int, Field(ge=1, le=50)]
Cell = Annotated[str, Field(pattern=r"^(pepg|random)-\d+$")]
Item = TypeVar("Item")
Choice = Annotated[list[Item], Field(min_length=1), AfterValidator(lambda items: list(dict.fromkeys(items)))]

_STAND_IN_TASKS = 4


class Training(Settings):
    steps: PositiveInt
    batch: Batch


class NetworkTraining(Training):
    width: PositiveInt


class Wavegan(NetworkTraining):
    critic_width: PositiveInt


class Pretraining(Training):
    from_shipped: bool
    kid_samples: Annotated[int, Field(ge=16)]


class PaperMethod(Settings):
    batch: Batch
    chroma_weight: PositiveFloat = 1.0


class Budgets(Settings):
    fast: PositiveInt
    paper: PositiveInt


class Survival(Settings):
    """Runs of `fast` with `pepg` under each of the conditions."""

    tasks: Choice[Annotated[int, Field(ge=0, lt=50)]]
    examples: ExampleCount
    passes: PositiveInt


class Grid(Settings):
    """A list that is given narrows the top-level list of the same name. `cell_tasks` thins out dear cells."""

    tasks: TaskCount
    examples: ExampleCount
    passes: Budgets
    paper: PaperMethod
    methods: Choice[MethodName] | None = None
    placements: Choice[PlacementName] | None = None
    sizes: Choice[Size] | None = None
    cell_tasks: dict[Cell, Annotated[int, Field(ge=0, le=50)]] = Field(default_factory=dict)

    def tasks_of(self, placement: str, size: int) -> int:
        return min(self.tasks, self.cell_tasks.get(f"{placement}-{size}", self.tasks))


class ImageNetGrid(Grid):
    model: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    heatmap_stride: PositiveInt | None = None  # without it, there are no maps
    relocated_examples: PositiveInt | None = None
    survival: Survival | None = None


class RoadSignGrid(Grid):
    classifier: NetworkTraining


class Defences(Settings):
    """Audits of the road-sign classifier, at its own 32 px."""

    signs: PositiveInt
    size: Annotated[Size, Field(le=16)]
    passes: Annotated[int, Field(ge=20)]
    steps: PositiveInt
    rate: PositiveFloat = 0.03


class Audio(Settings):
    clips: NonNegativeInt
    examples: ExampleCount
    passes: Budgets
    snr: Decibels
    snr_sweep: list[Decibels]
    model: Literal["tensorflow", "trained"]
    birds: Literal["recordings", "wavegan"]
    classifier: NetworkTraining
    wavegan: Wavegan
    survival: Survival | None = None


class Mnist(Settings):
    classifier: Training
    epsilons: Choice[Share]
    carlini_wagner_digits: Annotated[int, Field(ge=1, le=10_000)]


class Scale(Settings):
    real_data: bool
    gpus: Annotated[int, Field(ge=0, le=1)]
    threads: PositiveInt
    moths: MothSet | Literal["generated"]
    pretraining: Pretraining
    wgan: NetworkTraining | None = None  # without it, `paper` trains the shipped generator
    inception: ImageNetGrid | None = None
    light: ImageNetGrid | None = None
    road_signs: RoadSignGrid
    defences: Defences = Defences(signs=200, size=8, passes=200, steps=1500)
    audio: Audio
    mnist: Mnist


class Params(Settings):
    scale: ScaleName
    seed: Seed
    experiments: Choice[Experiment]
    methods: Choice[MethodName]
    placements: Choice[PlacementName]
    sizes: Choice[Size]
    tasks: TaskCount | None = None
    moths: MothSet | None = None
    train_on: bool
    texture: TextureSettings = TextureSettings()
    runners: RunnerSettings = RunnerSettings()
    checkpoint_seconds: PositiveFloat
    scales: dict[ScaleName, Scale]

    @property
    def current(self) -> Scale:
        return self.scales[self.scale]

    @property
    def moth_set(self) -> str:
        return self.moths or self.current.moths

    def grids(self) -> dict[str, Any]:
        """The picture experiments that run, with their lists and task counts filled in."""
        grids: dict[str, Any] = {}
        for name in ("inception", "light", "road_signs"):
            if name in self.experiments and (grid := getattr(self.current, name)):
                lists = {
                    key: [item for item in getattr(self, key) if item in (getattr(grid, key) or [item])]
                    for key in ("methods", "placements", "sizes")
                }
                grids[name] = grid.model_copy(update={**lists, "tasks": self.tasks or grid.tasks})
        return grids

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.scale not in self.scales:
            raise ValueError(f"scales has no entry for {self.scale}")
        scale = self.current
        cells = [grid.methods and grid.placements and grid.sizes for grid in self.grids().values()]
        if not any(cells) and not {"defences", "audio", "mnist"} & set(self.experiments):
            raise ValueError(f"experiments: with these lists, the {self.scale} scale has nothing to run")
        if not scale.real_data and scale.audio.model == "tensorflow":
            raise ValueError("audio.model cannot be tensorflow without real_data")
        for grid in self.grids().values():
            if not scale.real_data and grid.tasks > _STAND_IN_TASKS:
                raise ValueError(f"tasks: there are only {_STAND_IN_TASKS} stand-in photographs")
        if scale.wgan and "paper" in self.methods and set(self.sizes) - {16, 32, 64, 128}:
            raise ValueError("sizes: the published generator needs a power of two from 16 to 128")
        return self


def read_params(path: Path, overrides: Mapping[str, Any] | None = None) -> Params:
    """`overrides` are merged in key by key, as from Snakemake's --config."""
    with refusing(str(path), OSError, YAMLError, ValueError):
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
        if not isinstance(content, dict):
            raise InputError(f"{path} must hold keys and values")
        return Params.model_validate(_merged(content, overrides or {}))


def _merged(base: Any, override: Any) -> Any:
    if isinstance(base, Mapping) and isinstance(override, Mapping):
        return {**base, **{key: _merged(base.get(key), value) for key, value in override.items()}}
    return override
