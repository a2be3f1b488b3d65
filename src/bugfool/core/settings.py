"""Everything that decides an attack. Each result stores a copy."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from bugfool.core.names import DefenceName

MethodName = Literal["fast", "paper"]
PlacementName = Literal["optimised", "pepg", "random"]
ConditionsName = Literal["exact", "digital", "physical"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
SMALLEST_PATCH = 4
Size = Annotated[int, Field(ge=SMALLEST_PATCH, le=1024)]
ExampleCount = Annotated[int, Field(ge=1, le=10_000)]
Batch = Annotated[int, Field(ge=2, le=1024, multiple_of=2)]  # placements come in mirrored pairs
Decibels = Annotated[float, Field(ge=-20, le=60)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseModel):
    """Immutable, and deaf to no key: a misspelt one is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TextureSettings(Settings):
    """How a texture lies on its draw. docs/method.md explains each field."""

    colour: Share = 0.6
    stray_colour: Share = 0.15
    shading: Share = 0.75
    symmetry: Share = 0.7
    last_resort: Share = 1.0
    reserve: Annotated[int, Field(ge=1, le=1000)] = 100


class RunnerSettings(Settings):
    """How `fast` trains a picture's texture. docs/method.md explains each field."""

    count: Annotated[int, Field(ge=1, le=64)] = 8
    lap: PositiveInt = 4
    rate: PositiveFloat = 0.011
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.85
    averaging: Annotated[float, Field(ge=0, lt=1)] = 0.75
    smoothing: Share = 0.6
    first_epsilon: PositiveShare = 0.05
    epsilon_growth: Share = 0.003
    max_epsilon: PositiveShare = 0.3
    hit_rate: PositiveShare = 0.9  # above what an example needs, or epsilon would settle short of that
    relief: PositiveShare = 0.9
    deviations: PositiveFloat = 0.8


class AttackSettings(Settings):
    """What every method is told. Each has a subclass of its own."""

    examples: ExampleCount
    conditions: ConditionsName = "exact"
    seed: Seed = 0
    batch: Batch
    max_passes: PositiveInt


class PictureSettings(AttackSettings):
    placement: PlacementName = "optimised"
    size: Size


class FastSettings(PictureSettings):
    method: Literal["fast"] = "fast"
    train_on: bool = True
    texture: TextureSettings = TextureSettings()
    runners: RunnerSettings = RunnerSettings()


class PaperSettings(PictureSettings):
    method: Literal["paper"] = "paper"
    chroma_weight: PositiveFloat = 4.0  # for the critic of an RGBA generator


class QuerySettings(PictureSettings):
    method: Literal["query"] = "query"
    placement: Literal["optimised"] = "optimised"
    texture: TextureSettings = TextureSettings()
    rate: PositiveShare = 0.06
    epsilon: PositiveShare = 0.2
    coarsest: PositiveInt = 4  # the spots across a patch
    finest: PositiveInt = 16


class QuerySoundSettings(AttackSettings):
    method: Literal["query"] = "query"
    snr: Decibels = 20.0


class FastSoundSettings(AttackSettings):
    method: Literal["fast"] = "fast"
    snr: Decibels = 20.0


class PaperSoundSettings(AttackSettings):
    method: Literal["paper"] = "paper"
    width: PositiveInt
    critic_width: PositiveInt


class AuditSettings(Settings):
    target: int | None = None
    conditions: ConditionsName = "digital"
    defence: DefenceName | None = None
    seed: Seed = 0
    max_passes: Annotated[int, Field(ge=20)] = 200  # for each attack, input and size


class HardeningSettings(Settings):
    size: Size
    steps: PositiveInt = 500
    batch: PositiveInt = 32
    rate: PositiveFloat = 0.01  # of each tensor's own root mean square
    seed: Seed = 0


def fast_batch(device_type: str, placement: str = "optimised") -> int:
    """A CPU gains nothing from a large batch.

    At one place a middling one suits CUDA: a texture that must suit more draws at once is less natural.
    """
    if device_type != "cuda":
        return 2
    return 16 if placement == "random" else 8
