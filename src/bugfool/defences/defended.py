"""A classifier behind a defence. It is attacked as any other, so the attack always knows the defence."""

import copy
import math
from collections import Counter
from typing import Any, Self, get_args

from torch import Tensor

from bugfool.classifiers.base import Classifier, ImageClassifier
from bugfool.core.device import exact_convolutions
from bugfool.core.errors import InputError
from bugfool.core.names import DefenceName
from bugfool.defences.filters import compressed, gradients_smoothed
from bugfool.defences.patch_cleanser import PatchCleanser

_FILTERS = {"jpeg": compressed, "lgs": gradients_smoothed}


class Defended(ImageClassifier):
    """`size` is that of the patches which the defence expects. A pass is one input to the whole."""

    def __init__(self, inner: Classifier, defence: DefenceName, size: int) -> None:
        if defence not in (known := get_args(DefenceName)):
            raise InputError(f"the defence must be one of {', '.join(known)}, not {defence!r}")
        if not isinstance(inner, ImageClassifier):
            raise InputError("the defences are for pictures, not sound")
        vars(self).update(vars(inner), _counts=Counter(), unbilled=0)
        self.inner, self.defence, self.size = inner, defence, size
        # A patch may be turned, and resampling spreads it by a pixel.
        reach = math.ceil((size + 1) * math.sqrt(2))
        # Its authors mask with 0 after normalising. A model with no mean subtracts about a half itself.
        fill = inner.mean if inner.mean.any() else 0.5
        self.cleanser = PatchCleanser(inner.shape[1:], reach, fill) if defence == "patchcleanser" else None

    def __call__(self, inputs: Tensor) -> Tensor:
        self._counts["passes"] += len(inputs)
        if self.cleanser:
            return self.cleanser(self.inner, inputs)
        return self.inner(_FILTERS[self.defence](inputs))

    def certifies(self, inputs: Tensor, classes: Tensor) -> Tensor | None:
        """Whether no patch of its size can take each input from its class. None if it proves nothing."""
        if not self.cleanser:
            return None
        with exact_convolutions():
            return self.cleanser.certifies(self.inner, inputs.to(self.device), classes)

    @property
    def tuned(self) -> Self:
        twin = copy.copy(self)
        twin.inner = self.inner.tuned
        twin.precision, twin._capturable = twin.inner.precision, False  # it may need the host
        return twin

    def checksum(self) -> str | None:
        return self.inner.checksum()

    def description(self) -> dict[str, Any]:
        return self.inner.description() | {"defence": self.defence, "defended_size": self.size}


def behind[Model: Classifier](defence: DefenceName | None, model: Model, size: int) -> Model | Defended:
    return Defended(model, defence, size) if defence else model
