"""What would ruin a model, found before its weights are written."""

from pathlib import Path

import torch
from torch import Tensor

from bugfool.classifiers.base import ImageClassifier
from bugfool.core.errors import InputError

_CHECKED = 2000  # pictures, to tell whether the labels fit
_MOST_LOSS = 0.2  # of clean accuracy; a smaller loss is a trade, which the audits show


def _answers(classifier: ImageClassifier, pictures: Tensor) -> Tensor:
    return torch.cat([classifier.classify(chunk / 255).argmax(dim=1) for chunk in pictures.split(64)])


def check_labels(classifier: ImageClassifier, pictures: Tensor, classes: Tensor, folder: str) -> None:
    """Fine-tuning forgets a class that it never sees, and learns whatever labels it is given."""
    labels = classifier.labels
    if missing := sorted(set(range(len(labels))) - set(classes.tolist())):
        raise InputError(
            f"{folder} has no picture of {len(missing):,} of the model's {len(labels):,} classes, "
            f"such as {labels[missing[0]]!r}; the model would forget them"
        )
    every = -(-len(classes) // _CHECKED)
    truths, answers = classes[::every], _answers(classifier, pictures[::every])
    advice = "check the folders' names, --labels and the preprocessing"
    if (accuracy := (truths == answers).double().mean()) < 0.5:
        raise InputError(f"{classifier.name} gets only {accuracy:.0%} of {folder} right: {advice}")
    for label in truths.unique().tolist():
        other = int((own := answers[truths == label]).mode().values)
        displaced = (answers[truths == other] != other).double().mean() > 0.5
        if other != label and displaced and len(own) >= 3 and (own == other).double().mean() >= 0.8:
            raise InputError(
                f"{classifier.name} reads the folder {labels[label]!r} as {labels[other]!r}: {advice}"
            )


def check_not_ruined(
    original: ImageClassifier, student: ImageClassifier, pictures: Tensor, classes: Tensor, audits: Path
) -> None:
    """Each class counts alike, so that a common one cannot hide the loss of the rest."""
    before, after = (_answers(model, pictures) == classes for model in (original, student))
    lost = before.double() - after.double()
    loss = torch.stack([lost[classes == label].mean() for label in classes.unique()]).mean()
    if loss > _MOST_LOSS and lost.sum() > 2 * lost.abs().sum().sqrt():  # more than chance
        raise InputError(
            f"training cost {loss:.0%} of the clean accuracy, so no weights were written: lower --rate, "
            f"or give more pictures of each class. The audits are in {audits}"
        )
