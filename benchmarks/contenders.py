"""One run of one attack on one NIPS-17 task. Loading the models is not timed."""

import time
from dataclasses import dataclass
from functools import cache
from typing import Any

from torch import Tensor

from bugfool import load_image_classifier
from bugfool.analysis.places import relocate
from bugfool.analysis.variety import variety
from bugfool.api.images import Attacker, Framed
from bugfool.classifiers.loading import cached
from bugfool.datasets import nips17

Run = tuple[dict[str, Any], Tensor]  # what was measured, and the patches


@dataclass(frozen=True)
class Setup:
    model: str
    tasks: list[int]
    size: int
    examples: int
    placement: str
    conditions: str
    seconds: float
    max_passes: int | None = None


_classifier = cache(load_image_classifier)


def prepared(setup: Setup, number: int, **changes: Any) -> tuple[Attacker, Framed]:
    path, target = nips17.read_tasks(cached(nips17.SOURCE, "BUGFOOL_MIRROR"))[number - 1]
    keys = ("size", "examples", "placement", "conditions", "max_passes")
    options: Any = {key: getattr(setup, key) for key in keys}
    attacker = Attacker(_classifier(setup.model), target, options | changes)
    attacker.classifier.tuned  # noqa: B018 - part of loading
    return attacker, attacker.read(path)


def ours(setup: Setup, number: int, **changes: Any) -> Run:
    attacker, picture = prepared(setup, number, **changes)
    deadline = time.monotonic() + setup.seconds

    def stop_at_the_deadline(*_: int) -> None:
        if time.monotonic() > deadline:
            raise KeyboardInterrupt

    attacker.progress = stop_at_the_deadline
    result = attacker.attack([picture])
    record = result.record
    row = {"examples": record.examples, "passes": record.classifier_passes, "seconds": record.seconds}
    row |= {
        "natural_share": record.natural_share,
        "survival": record.survival,
        "precision": record.hardware["training_precision"],
    }
    if attacker.settings.placement == "random" and record.examples:
        row["relocated"] = relocate(result, attacker.classifier, examples=10, placements=40).success.mean()
    return row | variety(result.examples.patches), result.examples.patches
