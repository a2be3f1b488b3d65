"""Attacks on a folder of pictures."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Unpack

import torch
from torch import Tensor

from bugfool.analysis.neighbours import share
from bugfool.api.disguises import left_out
from bugfool.api.images import Attacker, ImageOptions
from bugfool.api.inputs import PathLike, Target
from bugfool.api.listing import inputs_in
from bugfool.attack.task import Task
from bugfool.attacks.registry import PICTURE_ATTACKS
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.device import seeded
from bugfool.core.errors import InputError, ModelStopped
from bugfool.output.summaries import Failed, Skipped
from bugfool.results.record import Result

MAX_UNIVERSAL_PICTURES = 2000
_HELD_OUT_PLACES = 20


def attack_folder(
    classifier: ImageClassifier, folder: PathLike, target: Target, **options: Unpack[ImageOptions]
) -> Iterator[tuple[Path, Result | InputError]]:
    """Attack each picture under `folder` in turn. Other arguments are `attack_image`'s.

    It yields each path with its result, or with the error that kept it from being read or attacked.
    """
    paths, skipped = inputs_in(Path(folder), "picture")
    attacker = Attacker(classifier, target, options)
    yield from ((path, Skipped(reason)) for path, reason in skipped.items())
    for path in paths:
        try:
            framed = attacker.read(path)
        except InputError as error:
            yield path, error
            continue
        try:
            result = attacker.attack([framed])
        except ModelStopped as error:
            yield path, error
            return
        except InputError as error:
            yield path, Failed(str(error))
            continue
        yield path, result
        if result.record.status in ("interrupted", "stopped"):
            return


def attack_universal(
    classifier: ImageClassifier, folder: PathLike, target: Target, **options: Unpack[ImageOptions]
) -> Result:
    """Train one patch on three quarters of `folder`, and score it on the rest.

    Other arguments are `attack_image`'s. Pictures that get the target with no patch are in neither part.
    """
    paths, skipped = inputs_in(Path(folder), "picture")
    if len(paths) > MAX_UNIVERSAL_PICTURES:
        raise InputError(
            f"{folder} holds {len(paths):,} pictures, past the limit of {MAX_UNIVERSAL_PICTURES:,}"
        )
    placement, method = options.get("placement") or "random", options.get("method") or "fast"
    attacker = Attacker(classifier, target, options | ImageOptions(placement=placement, method=method))
    if not PICTURE_ATTACKS[attacker.settings.method].white_box:
        raise InputError("query attacks one picture at a time: one patch for a folder needs a gradient")
    pictures, unused = [], {}
    firsts: dict[bytes, Path] = {}
    for path in paths:
        try:
            framed = attacker.read(path)
        except InputError as error:
            unused[path] = str(error)
            continue
        # A copy of a picture must not be both seen and unseen.
        if (first := firsts.setdefault(framed.pixels.numpy().tobytes(), path)) == path:
            pictures.append(framed)
        else:
            unused[path] = f"the same picture as {first}"
    reasons = left_out(Path(folder), "picture", len(pictures), unused | skipped)
    met = attacker.task(pictures).already_adversarial()
    reasons |= {str(path): "gets the target without a patch" for path in compress(firsts.values(), met)}
    usable = (~met).nonzero()[:, 0]
    if len(usable) < 2:
        raise InputError(f"{folder} needs at least 2 different pictures that do not get the target already")
    with seeded(attacker.settings.seed):
        shuffled = [pictures[index] for index in usable[torch.randperm(len(usable))]]
    unseen = max(1, len(shuffled) // 4)

    result = attacker.attack(shuffled[unseen:])
    result.record.left_out |= reasons
    if result.record.examples and result.record.status not in ("interrupted", "stopped"):
        with result.surviving_ctrl_c():
            result.record.held_out = _score(attacker, attacker.task(shuffled[:unseen]), result)
    return result


def _score(attacker: Attacker, task: Task, result: Result) -> dict[str, float]:
    overlay = task.overlay
    _, patches, poses, *_ = result.examples
    roaming = attacker.settings.placement == "random"
    input_ids = torch.arange(len(overlay.clean)).repeat(_HELD_OUT_PLACES if roaming else 1)
    with seeded(attacker.settings.seed, task.classifier.device):
        places = overlay.random_poses(len(input_ids)) if roaming else poses[:1].expand(len(input_ids), -1)
        drawn = attacker.disguise.source.draw(_HELD_OUT_PLACES, overlay.size).cpu()
        untouched = overlay.encode(overlay.as_saved(drawn))

    def success(chosen: Tensor) -> float:
        shown = chosen[torch.arange(len(input_ids)) % len(chosen)]
        return share(task.criterion.is_adversarial(task.logits_as_saved(input_ids, shown, places), input_ids))

    return {
        "pictures": len(overlay.clean),
        "trials": len(input_ids),
        "success": success(patches[:1]),
        "control": success(untouched),
    }
