"""An attack on a batch of tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import torch
from torch import Tensor

from bugfool.analysis.neighbours import share
from bugfool.api.images import Attacker, ImageOptions
from bugfool.api.inputs import as_image, as_mask
from bugfool.attack.driver import Driver, rows_at_once
from bugfool.attack.task import Task
from bugfool.attack.verify import surviving
from bugfool.attacks.tasks import picture_task
from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.device import seeded
from bugfool.core.errors import InputError
from bugfool.core.framing import Framing
from bugfool.core.pictures import to_tensor
from bugfool.transforms.photo import Photo

Classes = int | str | Sequence[int | str] | Tensor
_SURVIVAL_SAMPLES = 2  # for each example


@dataclass
class BatchResult:
    """One row for each picture, on the device of the batch."""

    images: Tensor  # the example, in 8-bit steps; the clean picture where none was found or needed
    success: Tensor  # true also where the clean picture is already wrong, or already gets the target
    patches: Tensor  # RGBA in [0, 1]; wholly transparent where there is no example
    poses: Tensor  # x, y and angle; NaN where there is no example
    natural_share: float | None = None
    survival: float | None = None


def attack_batch(
    classifier: ImageClassifier,
    images: Tensor,
    labels: Classes,
    target: Classes | None = None,
    **options: Unpack[ImageOptions],
) -> BatchResult:
    """Find one adversarial example for each picture of a batch. They share each pass through the model.

    Args:
        classifier: The model, wrapped.
        images: Floats [n, channels, height, width] in [0, 1], at the model's input size and not normalised.
        labels: The true class of each picture, by index or name.
        target: The class to reach: one for all, or one for each. By default, any wrong class will do.
        options: Those of `attack_image`, but for `examples` and `label`. `max_passes` is for each picture.
    """
    if unused := sorted({"examples", "label"} & options.keys()):
        raise InputError(f"attack_batch finds one example for each of its labels, and takes no {unused[0]}")
    attacker = Attacker(classifier, None, options | {"examples": 1})
    shape, size = (classifier.channels, *classifier.shape[1:]), attacker.settings.size
    if not isinstance(images, Tensor) or images.shape[1:] != shape:
        given = list(images.shape) if isinstance(images, Tensor) else type(images).__name__
        raise InputError(f"images must be a tensor [n, {str(shape)[1:-1]}], not {given}")
    count, truths = len(images), _classes(labels, classifier, len(images))
    goals = truths if target is None else _classes(target, classifier, count)
    pictures, sides = [to_tensor(as_image(image)) for image in images], (shape[2], shape[1])
    frame = Photo(lambda: as_image(images[0]), sides, Framing(), sides)
    mask = None if attacker.mask is None else as_mask(attacker.mask, frame)
    success = torch.zeros(count, dtype=torch.bool, device=images.device)
    patches = images.new_zeros(count, 4, size, size)
    poses = images.new_full((count, 3), torch.nan)
    found = BatchResult(images.detach().clone(), success, patches, poses)
    model = attacker.classifier
    natural, survived, first_pass, judging = [], [], model.passes, attacker.disguise.judging
    with seeded(attacker.settings.seed, classifier.device):
        for rows in torch.arange(count).split(2 * rows_at_once(shape, classifier.device)) if count else ():
            aim, label = (None, goals[rows]) if target is None else (goals[rows], None)
            clean = torch.stack([pictures[row] for row in rows])
            task = picture_task(model, clean, aim, attacker.settings, mask, label=label)
            if len(standing := _note_clean_successes(found, task, rows)):
                task = replace(task.subset(standing), surrogate=attacker.guide)
                rows = rows[standing]
                (driver := Driver(task, *attacker.chosen(task), attacker.disguise.source)).run()
                if len((examples := driver.verifier.examples()).patches):
                    rows = rows[examples.input_ids]
                    found.images[rows] = (task.overlay.render(*examples[:3])[:, : shape[0]] / 255).to(images)
                    patches[rows] = (examples.patches / 255).to(images)
                    poses[rows] = examples.poses.to(images)
                    success[rows] = True
                    survived.append(surviving(task, examples, _SURVIVAL_SAMPLES * len(rows)))
                    if not judging.why_not:
                        natural.append(judging.verdicts(examples.patches, grey=shape[0] == 1))
            if attacker.progress:
                attacker.progress(int(success.sum()), model.passes - first_pass)
    found.natural_share = share(torch.cat(natural)) if natural else None
    found.survival = share(torch.cat(survived)) if survived else None
    return found


def _note_clean_successes(found: BatchResult, task: Task, rows: Tensor) -> Tensor:
    """Returns the task's other inputs. Where only the rounding to 8 bits succeeds, that is the example."""
    given = found.images[rows].float().cpu().expand(-1, 3, -1, -1)
    rounded = task.overlay.clean / 255
    as_given = as_rounded = task.already_adversarial()
    if not torch.equal(given, rounded):
        as_given = task.criterion.is_adversarial(task.classifier.classify(given), torch.arange(len(rows)))
    changed, done = as_rounded & ~as_given, as_rounded | as_given
    found.images[rows[changed]] = rounded[changed, : found.images.shape[1]].to(found.images)
    found.success[rows[done]] = True
    return (~done).nonzero()[:, 0]


def _classes(given: Classes, classifier: ImageClassifier, count: int) -> Tensor:
    values = given.tolist() if hasattr(given, "tolist") else given
    values = [values] * count if isinstance(values, int | str) else values
    fits = isinstance(values, Sequence) and len(values) == count
    if not fits or not all(isinstance(value, int | str) for value in values):
        raise InputError(f"give one class, by index or name, for each of the {count} pictures")
    return torch.tensor([find_class(classifier.labels, value) for value in values], dtype=torch.long)
