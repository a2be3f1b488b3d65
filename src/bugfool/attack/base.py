"""The interface of an attack. CONTRIBUTING.md shows a whole one."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from bugfool.attack.criterion import Criterion
from bugfool.attack.task import Task
from bugfool.core.checkpoint import Parts
from bugfool.core.errors import refusing
from bugfool.core.settings import AttackSettings, PictureSettings
from bugfool.generators.disguises import Disguise

_USUAL_ITERATIONS = 2500


class Proposal(NamedTuple):
    """One row for each model evaluation that an attack asks for."""

    patches: Tensor
    poses: Tensor  # normalised, from -1 to 1
    ids: Tensor  # equal rows mean the same base patch, which gives at most one example
    problems: Tensor | None = None  # which problem each row belongs to, in a batched attack


class Trials(NamedTuple):
    """A proposal as it was evaluated."""

    problems: Tensor
    input_ids: Tensor
    patches: Tensor  # rounded as when saved
    poses: Tensor  # in pixels and degrees, or samples
    ids: Tensor
    margins: Tensor
    losses: Tensor

    def select(self, rows: Tensor | slice) -> "Trials":
        return Trials(*(column[rows] for column in self))


class Attack(nn.Module, ABC):
    """Proposes patches and poses, and learns from how they did. The driver does the rest.

    A white-box attack's `propose` and `update` may be captured in a CUDA graph, so they change state in
    place and never wait for the device. Its buffers and parameters are its checkpoint.

    Args:
        task: The classifier, the clean inputs and the criterion.
        settings: An instance of `Settings`.
        disguise: The source of base patches.
    """

    Settings: ClassVar[type[AttackSettings]] = PictureSettings
    white_box: ClassVar[bool] = True  # if not, it runs on the CPU, and sees scores of the exact input alone
    batched: ClassVar[bool] = False  # one instance serves all of a task's problems, not one each
    in_audits: ClassVar[bool] = True
    may_approximate: ClassVar[bool] = False  # a black-box attack can do with the tuned copy's scores

    def __init__(self, task: Task, settings: Any, disguise: Disguise) -> None:
        super().__init__()
        self.settings = settings
        self.device = task.classifier.device if self.white_box else torch.device("cpu")
        self.facts: dict[str, Any] = {"items": disguise.items}  # about the disguise, for the record

    @classmethod
    def configured(cls, device_type: str, **options: Any) -> Any:
        """Its `Settings`, where what is missing or None is the usual one."""
        options = {name: value for name, value in options.items() if value is not None}
        batch = options.setdefault("batch", cls.usual_batch(device_type, options))
        with refusing("bad setting", ValidationError, TypeError):
            return cls.Settings(**{"max_passes": _USUAL_ITERATIONS * max(2, batch), **options})

    @classmethod
    def usual_batch(cls, device_type: str, options: dict[str, Any]) -> int:
        """A CPU gains nothing from a large one."""
        return 8 if device_type == "cuda" and cls.white_box else 2

    @classmethod
    def audit_options(cls, max_passes: int) -> dict[str, Any]:
        """For an audit, which wants one example soon, natural or not."""
        return {}

    @abstractmethod
    def propose(self) -> Proposal:
        """`settings.batch` rows for each problem that is still active."""

    @abstractmethod
    def update(self, proposal: Proposal, trials: Trials, gradients: Tensor) -> None:
        """`gradients` are those of each row's loss by its patch. A black-box attack's are empty."""

    @abstractmethod
    def base_patches(self, ids: Tensor) -> Tensor:
        """These patches as they would be with no optimisation."""

    def loss(self, criterion: Criterion, logits: Tensor, input_ids: Tensor) -> Tensor:
        return criterion.loss(logits, input_ids)

    def promising(self, trials: Trials) -> Trials:
        """Which of the latest trials are worth the passes of verifying."""
        return trials.select(trials.margins > 0)

    def advance(self, trials: Trials, used: Tensor, active: Tensor) -> None:
        """Prepare the next iteration. The ids in `used` gave their example, and must not come again."""

    def settled(self, trials: Trials) -> Tensor:
        """Which trials show a trend: not those of a problem that still compares candidates."""
        return torch.ones_like(trials.problems, dtype=torch.bool)

    def optimisers(self) -> Parts:
        return {}

    @property
    def sigma(self) -> float:
        """The spread of its search for a place, for the history."""
        return 0.0
