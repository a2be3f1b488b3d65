"""The schema of params.yaml, and reading it."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WrapValidator,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from bugfool.core.errors import InputError, refusing
from bugfool.core.names import PAPER_SIDE, PlacementName
from bugfool.core.settings import (
    Batch,
    Decibels,
    ExampleCount,
    PgdSettings,
    Seed,
    Settings,
    Share,
    Size,
    TextureSettings,
)
from bugfool.workflow.fingerprint import registered_methods


def _registered(method: str) -> str:
    if method not in registered_methods():
        raise ValueError(f"must be one of {', '.join(registered_methods())}")
    return method


def _count_or_numbers(tasks: Any, validated: Callable[[Any], Any]) -> Any:
    """One message, in place of one for each member of the union."""
    try:
        return validated(tasks)
    except ValueError:
        raise ValueError("must be a count from 1 to 50, or a list of numbers from 0 to 49") from None


MethodName = Annotated[str, AfterValidator(_registered)]
ScaleName = Literal["demo", "small", "paper"]
Experiment = Literal["inception", "light", "road_signs", "defences", "audio", "mnist"]
ModelName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
MothSet = Literal["costa_rica", "eu"]
TaskCount = Annotated[int, Field(ge=1, le=50)]
Cell = Annotated[str, Field(pattern=r"^(optimised|pepg|random)-\d+$")]
type Choice[Item] = Annotated[
    list[Item], Field(min_length=1), AfterValidator(lambda items: list(dict.fromkeys(items)))
]

TaskNumbers = Choice[Annotated[int, Field(ge=0, lt=50)]]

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
    """The paper's method in one grid. It is dear, so it may have a smaller grid of its own."""

    batch: Batch
    chroma_weight: PositiveFloat = 1.0
    tasks: TaskCount | None = None
    placements: Choice[PlacementName] | None = None
    sizes: Choice[Size] | None = None
    examples: ExampleCount | None = None


class Budgets(Settings):
    """Any other method gets that of `fast`."""

    fast: PositiveInt
    paper: PositiveInt


class Survival(Settings):
    """Runs of `fast` under each of the conditions."""

    tasks: TaskNumbers
    examples: ExampleCount
    passes: PositiveInt


class Grid(Settings):
    """Every combination of task, method, placement and size. `cell_tasks` gives a dear cell fewer tasks."""

    tasks: TaskCount
    examples: ExampleCount
    passes: Budgets
    paper: PaperMethod
    methods: Choice[MethodName] = Field(["fast", "paper"])
    placements: Choice[PlacementName] = Field(["optimised", "random"])
    sizes: Choice[Size] = Field([32, 64, 128])
    cell_tasks: dict[Cell, TaskCount] = Field(default_factory=dict)

    def own(self, method: str, key: str) -> Any:
        """`tasks`, `placements`, `sizes` or `examples`, for this method."""
        return (method == "paper" and getattr(self.paper, key)) or getattr(self, key)


class ImageNetGrid(Grid):
    model: ModelName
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
    experiments: Choice[Experiment] | None = None
    methods: Choice[MethodName] | None = None
    placements: Choice[PlacementName] | None = None
    sizes: Choice[Size] | None = None
    tasks: Annotated[TaskCount | TaskNumbers, WrapValidator(_count_or_numbers)] | None = None
    model: ModelName | None = None
    moths: MothSet | None = None
    train_on: bool
    texture: TextureSettings = TextureSettings()
    runners: PgdSettings = PgdSettings()
    checkpoint_seconds: PositiveFloat
    scales: dict[ScaleName, Scale]

    @property
    def current(self) -> Scale:
        return self.scales[self.scale]

    @property
    def moth_set(self) -> str:
        return self.moths or self.current.moths

    @property
    def running(self) -> list[str]:
        """The experiments of this run."""
        return [*(self.experiments or (name for name in get_args(Experiment) if getattr(self.current, name)))]

    def grids(self) -> dict[str, Any]:
        """The picture experiments of this run."""
        return {name: grid for name in self.running if isinstance(grid := getattr(self.current, name), Grid)}

    def cells(self, grid: Grid) -> Iterator[tuple[str, str, int, list[int]]]:
        """Each method, placement and size of a grid, with its tasks."""
        for method in self.methods or grid.methods:
            count = self.tasks or grid.own(method, "tasks")
            tasks = list(range(count)) if isinstance(count, int) else count
            for placement in self.placements or grid.own(method, "placements"):
                for size in self.sizes or grid.own(method, "sizes"):
                    search = "pepg" if (method, placement) == ("paper", "optimised") else placement
                    yield method, search, size, tasks[: grid.cell_tasks.get(f"{placement}-{size}")]

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.scale not in self.scales:
            raise ValueError(f"scales has no entry for {self.scale}")
        scale = self.current
        if lacking := [name for name in self.running if not getattr(scale, name)]:
            raise ValueError(f"experiments: the {self.scale} scale has no {lacking[0]}")
        if not scale.real_data and scale.audio.model == "tensorflow":
            raise ValueError("audio.model cannot be tensorflow without real_data")
        for method, _, size, tasks in (cell for grid in self.grids().values() for cell in self.cells(grid)):
            if not scale.real_data and max(tasks) >= _STAND_IN_TASKS:
                raise ValueError(f"tasks: there are only {_STAND_IN_TASKS} stand-in photographs")
            if size > PAPER_SIDE:
                raise ValueError(f"sizes: {size} px does not fit in the paper's {PAPER_SIDE} px")
            if scale.wgan and method == "paper" and size not in (16, 32, 64, 128):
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
