"""The tasks of attacking pictures and sounds."""

from collections.abc import Sequence

from torch import Tensor

from bugfool.attack.mix import Mix
from bugfool.attack.paste import Paste
from bugfool.attack.task import Task
from bugfool.attacks.song import song_length
from bugfool.classifiers.base import ImageClassifier, SoundClassifier
from bugfool.core.settings import PictureSettings
from bugfool.transforms.camera import picture_transformations
from bugfool.transforms.photo import Photo
from bugfool.transforms.room import sound_transformations

Classes = int | Tensor | None  # one for all inputs, or one for each


def picture_task(
    classifier: ImageClassifier,
    pictures: Tensor,
    target: Classes,
    settings: PictureSettings,
    mask: Tensor | None = None,
    photos: Sequence[Photo] = (),
    label: Classes = None,
) -> Task:
    """For 8-bit pictures at the classifier's size."""
    overlay = Paste(pictures, settings.size, mask, grey=classifier.channels == 1)
    return Task.of(classifier, overlay, target, picture_transformations(photos), settings.conditions, label)


def song_task(
    classifier: SoundClassifier,
    clips: Tensor,
    target: Classes,
    conditions: str,
    label: Classes = None,
    length: int | None = None,
) -> Task:
    """For 16-bit clips at the classifier's rate, and songs of this `length`."""
    overlay = Mix(clips, length or song_length(classifier), classifier.rate)
    return Task.of(classifier, overlay, target, sound_transformations(classifier.rate), conditions, label)
