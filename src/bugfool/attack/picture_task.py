"""The task of attacking pictures."""

from collections.abc import Sequence

from torch import Tensor

from bugfool.attack.camera import picture_conditions
from bugfool.attack.paste import Paste
from bugfool.attack.photo import Photo
from bugfool.attack.task import Task
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.settings import PictureSettings


def picture_task(
    classifier: ImageClassifier,
    scenes: Tensor,
    target: int | None,
    settings: PictureSettings,
    mask: Tensor | None = None,
    photos: Sequence[Photo] = (),
    label: int | None = None,
) -> Task:
    """For 8-bit pictures at the classifier's size."""
    overlay = Paste(scenes, settings.size, mask, grey=classifier.channels == 1)
    return Task.of(classifier, overlay, target, picture_conditions(photos), settings.conditions, label)
