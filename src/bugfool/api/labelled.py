"""A labelled folder or a torch Dataset, as the inputs of an audit."""

from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from bugfool.api.inputs import PathLike, as_clip, as_image
from bugfool.api.listing import labelled_inputs
from bugfool.auditing.sources import Source, Sources
from bugfool.classifiers.base import Classifier, ImageClassifier, SoundClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable
from bugfool.core.framing import Framing

Data = PathLike | Dataset


def labelled_sources(data: Data, classifier: Classifier) -> Sources:
    if not isinstance(data, str | Path):
        return _from_dataset(data, classifier)
    kind = "clip" if isinstance(classifier, SoundClassifier) else "picture"
    listed = labelled_inputs(Path(data), kind, classifier.labels)
    items = [
        Source(printable(name), truth, partial(_as_input, listed.folder / name, classifier))
        for name, truth in listed.classes.items()
    ]
    return Sources(printable(str(data)), items, listed.left_out, listed.unreadable)


def _from_dataset(dataset: Any, classifier: Classifier) -> Sources:
    """Items are read again when their turn comes, unless the data set can only be iterated."""
    indexed = hasattr(dataset, "__len__") and not isinstance(dataset, IterableDataset)
    labels, items = classifier.labels, []
    # ImageFolder numbers its own subfolders, which may be only some of the model's classes.
    names = list(getattr(dataset, "classes", ()))
    by_name = names and set(names) <= set(labels) and not all(map(str.isdecimal, labels))

    def read(number: int) -> Tensor:
        with refusing(f"cannot read item {number}", OSError):
            return _as_input(dataset[number][0], classifier)

    with refusing(
        "a data set must give pairs of an input and its label", TypeError, ValueError, OSError, IndexError
    ):
        for number, pair in enumerate((dataset[n] for n in range(len(dataset))) if indexed else dataset):
            if not isinstance(pair, tuple | list):
                raise TypeError(f"item {number} is a {type(pair).__name__}")
            value, label = pair
            name = names[label] if by_name and not isinstance(label, str) else label
            is_exact = isinstance(name, str) and labels.count(name) == 1
            truth = labels.index(name) if is_exact else find_class(labels, name)
            reader = partial(read, number) if indexed else _as_input(value, classifier).detach
            items.append(Source(f"item {number}", truth, reader))
    if not items:
        raise InputError("the data set is empty")
    return Sources(type(dataset).__name__, items)


def _as_input(value: Any, classifier: Classifier) -> Tensor:
    """A tensor of the model's own size has been through its resize and crop already."""
    if isinstance(classifier, SoundClassifier):
        return as_clip(value, classifier)
    assert isinstance(classifier, ImageClassifier)
    image, shape = as_image(value), (classifier.shape[2], classifier.shape[1])
    framing = Framing() if isinstance(value, Tensor) and image.size == shape else classifier.framing
    return framing(image, shape)
