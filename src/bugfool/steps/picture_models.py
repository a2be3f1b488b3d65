"""The picture classifiers of the workflow, loaded once for all the tasks of a job."""

from functools import lru_cache
from pathlib import Path

import torch

from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.road_signs import load_road_signs
from bugfool.steps.workspace import WEIGHTS


@lru_cache(maxsize=1)
def load_model(name: str | None, folder: Path, device: torch.device) -> ImageClassifier:
    """The timm model `name`, or without a name the road-sign classifier."""
    if name is None:
        return load_road_signs(folder / WEIGHTS, device)
    from bugfool.classifiers.timm_models import published_classifier  # timm takes seconds to import

    return published_classifier(name, device, folder / WEIGHTS)
