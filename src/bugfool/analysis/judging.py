"""The natural share: of any patches, and in a result's record, which otherwise says why there is none."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bugfool.analysis.naturalness import (
    SIZES,
    PictureJudge,
    holds_references,
    picture_embedder,
    picture_references,
    stored_references,
)
from bugfool.analysis.neighbours import FEWEST_ITEMS, share
from bugfool.analysis.song_naturalness import song_judge
from bugfool.attacks.song import song_length
from bugfool.classifiers.base import SoundClassifier
from bugfool.core.device import choose_device
from bugfool.core.errors import InputError
from bugfool.core.pictures import to_bytes
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR
from bugfool.results.record import Result

_LEAST_SIDE = 4
_TURNED_OFF = "the judge is turned off"
_NO_REFERENCES = "the generator file holds no references"


def natural_share(patches: Tensor | np.ndarray) -> float:
    """The share of `patches`, RGBA floats [n, 4, side, side] in [0, 1], that pass for real moths."""
    checked = _as_patches(patches)
    return share(_judge_of_moths()(checked))


class PictureJudging:
    """Judges against a disguise: its generator file, or its 8-bit cut-outs. A free square has neither."""

    def __init__(self, disguise: Path | Tensor | None, device: torch.device, *, on: bool) -> None:
        self.disguise = disguise
        self.references: dict[str, Tensor] = {}
        if isinstance(disguise, Path):
            lack = None if holds_references(disguise) else _NO_REFERENCES
        else:
            lack = "a free square has no disguise" if disguise is None else _why_unfit(disguise)
        self.why_not = lack if on else _TURNED_OFF
        if not self.why_not:
            # Loaded now, so that a missing download does not come to light after a long attack.
            try:
                self.embed = picture_embedder(device)
            except InputError as error:
                hint = "--no-judge (judge=False) attacks without a natural share"
                raise InputError(f"{error}. {hint}") from error

    def verdicts(self, patches: Tensor, *, grey: bool = False) -> Tensor:
        return PictureJudge(self._references(patches.shape[-1]), self.embed, grey=grey)(patches)

    def record(self, result: Result) -> None:
        _record(result, self.why_not, partial(self.verdicts, grey=result.record.model["channels"] == 1))

    def _references(self, side: int) -> dict[str, Tensor]:
        """A file's, for every size; or made from the cut-outs, at this very size."""
        size = min(side, SIZES[-1])
        if isinstance(self.disguise, Path):
            self.references = self.references or stored_references(self.disguise)
        elif self.disguise is not None and f"{size}.threshold" not in self.references:
            self.references |= picture_references(self.disguise, self.embed, (size,))
        return self.references


class SongJudging:
    """Judges against a disguise's recordings. A generator has none."""

    def __init__(self, clips: Tensor | None, classifier: SoundClassifier, *, on: bool = True) -> None:
        self.clips, self.classifier = clips, classifier
        self.why_not = (_NO_REFERENCES if clips is None else _why_unfit(clips)) if on else _TURNED_OFF

    def verdicts(self, songs: Tensor) -> Tensor:
        return self._judge(songs)

    def record(self, result: Result) -> None:
        _record(result, self.why_not, self.verdicts)

    @cached_property
    def _judge(self) -> Callable[[Tensor], Tensor]:
        assert self.clips is not None
        judge = song_judge(self.clips, song_length(self.classifier), self.classifier.rate)
        assert judge
        return judge


def _record(result: Result, why_not: str | None, verdicts: Callable[[Tensor], Tensor]) -> None:
    record = result.record
    record.not_judged = why_not or (None if record.examples else "there is no example")
    if not record.not_judged:
        with result.surviving_ctrl_c():
            record.natural_share = share(verdicts(result.examples.patches))
        record.not_judged = "judging was interrupted" if record.natural_share is None else None


def _why_unfit(items: Tensor) -> str | None:
    if len(items) >= FEWEST_ITEMS:
        return None
    return f"the judge needs a disguise of {FEWEST_ITEMS} items, and this has {len(items)}"


@cache
def _judge_of_moths() -> PictureJudge:
    return PictureJudge(stored_references(SHIPPED_GENERATOR), picture_embedder(choose_device()))


def _as_patches(patches: Tensor | np.ndarray) -> Tensor:
    if isinstance(patches, np.ndarray) and patches.dtype.kind in "biuf":
        patches = torch.from_numpy(patches.copy())
    if not isinstance(patches, Tensor):
        raise InputError(f"patches must be one tensor or array of numbers, not {type(patches).__name__}")
    shape = list(patches.shape)
    if len(shape) != 4 or shape[1] != 4 or shape[2] != shape[3]:
        hint = "; it looks channels-last, so use .permute(0, 3, 1, 2)" if shape[3:] == [4] else ""
        raise InputError(f"patches must be RGBA squares, [n, 4, side, side], not {shape}{hint}")
    if not shape[0] or shape[2] < _LEAST_SIDE:
        raise InputError(f"there must be at least one patch, of at least {_LEAST_SIDE} px, not {shape}")
    if not patches.is_floating_point():
        raise InputError(f"patches must be floats in [0, 1], not {patches.dtype}; divide 8-bit ones by 255")
    values = patches.detach().cpu().float()
    if not (values.min() >= -1e-4 and values.max() <= 1 + 1e-4):
        raise InputError(f"patches must lie in [0, 1], not [{values.min():.2f}, {values.max():.2f}]")
    return to_bytes(values)
