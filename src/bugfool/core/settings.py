"""Everything that decides an attack. Each result stores a copy."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from bugfool.core.names import (
    DEFAULT_CONDITIONS,
    DEFAULT_EXAMPLES,
    DEFAULT_SNR,
    ConditionsName,
    DefenceName,
    PlacementName,
)

Seed = Annotated[int, Field(ge=0, lt=2**32)]
SMALLEST_PATCH = 4
Size = Annotated[int, Field(ge=SMALLEST_PATCH, le=1024)]
ExampleCount = Annotated[int, Field(ge=1, le=10_000)]
Batch = Annotated[int, Field(ge=2, le=1024, multiple_of=2)]  # PEPG's places come in mirrored pairs
Decibels = Annotated[float, Field(ge=-20, le=60)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseModel):
    """Immutable, and deaf to no key: a misspelt one is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TextureSettings(Settings):
    """How a texture lies on its base patch. docs/method.md explains each field."""

    colour: Share = 0.6
    stray_colour: Share = 0.15
    shading: Share = 0.75
    symmetry: Share = 0.7
    last_resort: Share = 1.0
    reserve: Annotated[int, Field(ge=1, le=1000)] = 100


class PgdSettings(Settings):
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
    free_at_limit: bool = False  # under `exact`, a texture at `max_epsilon` may take any colours
    hit_rate: PositiveShare = 0.9  # above what an example needs, or epsilon would settle short of that
    relief: PositiveShare = 0.9
    deviations: PositiveFloat = 0.8


class AttackSettings(Settings):
    """What every attack is told. `Attack.configured` chooses the batch and the budget."""

    method: str
    examples: ExampleCount = DEFAULT_EXAMPLES
    conditions: ConditionsName = DEFAULT_CONDITIONS
    seed: Seed = 0
    batch: Batch
    max_passes: PositiveInt


class PictureSettings(AttackSettings):
    placement: PlacementName = "optimised"
    size: Size


class FastSettings(PictureSettings):
    batch: Annotated[int, Field(ge=1, le=1024)]
    train_on: bool = True
    texture: TextureSettings = TextureSettings()
    runners: PgdSettings = PgdSettings()

    @model_validator(mode="after")
    def _has_pairs(self) -> Self:
        if self.placement == "pepg" and self.batch % 2:
            raise ValueError("pepg needs an even batch")
        return self


class PaperSettings(PictureSettings):
    chroma_weight: PositiveFloat = 4.0  # for the critic of an RGBA generator


class QuerySettings(PictureSettings):
    placement: Literal["optimised"] = "optimised"
    texture: TextureSettings = TextureSettings()
    rate: PositiveShare = 0.06
    epsilon: PositiveShare = 0.2
    coarsest: PositiveInt = 4  # the spots across a patch
    finest: PositiveInt = 16


class SoundSettings(AttackSettings):
    snr: Decibels = DEFAULT_SNR


class PaperSoundSettings(AttackSettings):
    width: PositiveInt
    critic_width: PositiveInt


class AuditSettings(Settings):
    target: int | None = None
    conditions: ConditionsName | None = None  # both exact and digital
    defence: DefenceName | None = None
    seed: Seed = 0
    max_passes: Annotated[int, Field(ge=20)] = 200  # for each attack, input and size
    sample: PositiveInt | None = None
    minutes: PositiveFloat | None = None


class HardeningSettings(Settings):
    size: Size
    steps: PositiveInt = 500
    batch: PositiveInt = 32
    rate: PositiveFloat = 0.01  # of each tensor's own root mean square
    seed: Seed = 0
