"""What an attack gives back."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pandas as pd
import torch
from PIL import Image
from pydantic import BaseModel, Field
from torch import Tensor

from bugfool.attack.criterion import Criterion
from bugfool.attack.overlay import Overlay
from bugfool.attack.verify import Examples
from bugfool.classifiers.base import preprocessing
from bugfool.core.errors import ModelStopped
from bugfool.core.pictures import sheet, to_image

FORMAT = 3
Status = Literal["solved", "unsolved", "already_target", "interrupted", "stopped"]
HISTORY_COLUMNS = ["iteration", "reward", "sigma", "hit_rate", "examples"]
# Relative, and no part starts with a dot: it cannot lead out of the folder.
InnerPath = Annotated[str, Field(pattern=r"^[^./\\:][^/\\:]*(/[^./\\][^/\\]*)*$")]


class Prediction(BaseModel):
    index: int
    label: str
    confidence: float | None = None

    @classmethod
    def top(cls, logits: Tensor, labels: list[str]) -> "Prediction":
        confidence, index = logits.softmax(dim=0).max(dim=0)
        return cls(index=int(index), label=labels[int(index)], confidence=float(confidence))


class Record(BaseModel):
    """result.json. docs/results.md describes each field."""

    format: int = FORMAT
    status: Status
    why_stopped: str | None = None
    examples: int
    iterations: int
    classifier_passes: int
    seconds: float
    natural_share: float | None = None
    not_judged: str | None = None  # why there is no natural share
    survival: float | None = None
    survival_views: int = 0
    survival_conditions: str | None = None
    control: float | None
    trained_on: bool
    held_out: dict[str, float] | None = None
    target: Prediction | None
    label: Prediction | None = None  # the true class, if it was given
    clean: list[Prediction]
    found_classes: dict[int, str]
    patch_size: int
    model: dict[str, Any]
    disguise: dict[str, Any] = {}
    left_out: dict[str, str] = {}
    data: dict[str, Any] = {}
    # Plain data, so that a stored result outlives a change to the settings.
    settings: dict[str, Any]
    versions: dict[str, str | None]
    hardware: dict[str, str | int]
    # Set in saving: the SHA-256 of each file, and of this record. Format 1 has neither.
    files: dict[InnerPath, str] = {}
    checksum: str | None = None

    def summary(self) -> str:
        given = f"input: {preprocessing(self.model)}"
        if self.status == "already_target":
            outcome = "gets the target" if self.target else "is misread"
            return f"already_target: the clean input {outcome} without any attack; {given}"
        cost = f"{self.classifier_passes:,} passes, {self.seconds:.1f} s"
        parts = [f"{self.status}: {self.examples} examples in {cost}"]
        if self.examples:
            natural, survival, control = (
                "not measured" if share is None else f"{share:.0%}"
                for share in (self.natural_share, self.survival, self.control)
            )
            natural += f" ({self.not_judged})" if self.not_judged else ""
            if self.survival_views:
                survival += f" of {self.survival_views} {self.survival_conditions} samples"
            parts += [f"natural share {natural}", f"survival {survival}", f"control {control}"]
        if self.status == "unsolved":
            parts.append("the budget is spent, which does not show that the model is robust")
        if self.why_stopped:
            parts.append(self.why_stopped)
        return "; ".join([*parts, given])


@dataclass(frozen=True)
class Result:
    record: Record
    overlay: Overlay
    examples: Examples
    history: pd.DataFrame
    photos: Sequence[Callable[[], Image.Image]] = ()  # each makes one example on the user's own picture

    @property
    def criterion(self) -> Criterion:
        named = self.record.target or self.record.label
        classes = torch.tensor([(named or clean).index for clean in self.record.clean])
        return Criterion(classes, targeted=self.record.target is not None)

    def attacked(self, rows: slice | Tensor = slice(None)) -> Tensor:
        """The examples as they are saved: 8-bit RGB, or 16-bit samples."""
        input_ids, patches, poses, *_ = (column[rows] for column in self.examples)
        return self.overlay.render(input_ids, patches, poses) if len(input_ids) else self.overlay.clean[:0]

    def __repr__(self) -> str:
        return f"<Result {self.record.summary()}>"

    def _repr_png_(self) -> bytes | None:
        """For a notebook: the clean picture, and the first examples."""
        if self.overlay.suffix != ".png":
            return None
        shown = torch.cat([self.overlay.clean[:1], self.attacked(slice(3))])
        to_image(sheet(shown)).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def first_prediction(self) -> Prediction:
        index, confidence = int(self.examples.classes[0]), float(self.examples.confidences[0])
        return Prediction(index=index, label=self.record.found_classes[index], confidence=confidence)

    @contextmanager
    def surviving_ctrl_c(self) -> Iterator[None]:
        """For measurements after the attack, whose interruption must not lose its examples."""
        try:
            yield
        except KeyboardInterrupt:
            self.record.status = "interrupted"
        except ModelStopped as error:
            self.record.status, self.record.why_stopped = "stopped", str(error)
