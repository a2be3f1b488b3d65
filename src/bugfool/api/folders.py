"""Attacks on a folder of pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

import torch
from torch import Tensor

from bugfool.api.disguises import left_out
from bugfool.api.images import Attacker, ImageOptions, Target
from bugfool.api.inputs import PathLike
from bugfool.api.listing import inputs_in
from bugfool.api.summaries import Failed, Skipped
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.device import seeded
from bugfool.core.errors import InputError, ModelStopped

MAX_UNIVERSAL_PICTURES = 2000
_HELD_OUT_PLACES = 20


def attack_folder(
    classifier: ImageClassifier, folder: PathLike, target: Target, **options: Unpack[ImageOptions]
) -> Iterator[tuple[Path, Result | InputError]]:
    """Attack each picture in turn. A file that cannot be read or attacked yields its error instead."""
    paths, skipped = inputs_in(Path(folder), "picture")
    attacker = Attacker(classifier, target, options)
    yield from ((path, Skipped(reason)) for path, reason in skipped.items())
    for path in paths:
        try:
            scene = attacker.read(path)
        except InputError as error:
            yield path, error
            continue
        try:
            result = attacker.attack([scene])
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
    """Train one texture on three quarters of a folder, and score the first patch on the rest.

    Pictures that get the target without a patch are left out of both parts.
    """
    paths, skipped = inputs_in(Path(folder), "picture")
    if len(paths) > MAX_UNIVERSAL_PICTURES:
        raise InputError(
            f"{folder} holds {len(paths):,} pictures, past the limit of {MAX_UNIVERSAL_PICTURES:,}"
        )
    attacker = Attacker(classifier, target, {"placement": "random", "method": "fast", **options})
    if attacker.settings.method == "query":
        raise InputError("query attacks one picture at a time: one patch for a folder needs a gradient")
    scenes, unused = [], {}
    firsts: dict[bytes, Path] = {}
    for path in paths:
        try:
            scene = attacker.read(path)
        except InputError as error:
            unused[path] = str(error)
            continue
        # A copy of a picture must not be both seen and unseen.
        if (first := firsts.setdefault(scene.pixels.numpy().tobytes(), path)) == path:
            scenes.append(scene)
        else:
            unused[path] = f"the same picture as {first}"
    reasons = left_out(Path(folder), "picture", len(scenes), unused | skipped)
    met = attacker.task(scenes).already_met()
    reasons |= {
        str(path): "gets the target without a patch"
        for path, already in zip(firsts.values(), met, strict=True)
        if already
    }
    usable = (~met).nonzero()[:, 0]
    if len(usable) < 2:
        raise InputError(f"{folder} needs at least 2 different pictures that do not get the target already")
    with seeded(attacker.settings.seed):
        shuffled = [scenes[index] for index in usable[torch.randperm(len(usable))]]
    unseen = max(1, len(shuffled) // 4)

    result = attacker.attack(shuffled[unseen:])
    result.record.left_out |= reasons
    if result.record.examples and result.record.status not in ("interrupted", "stopped"):
        with result.surviving_ctrl_c():
            result.record.held_out = _score(attacker, attacker.task(shuffled[:unseen]), result)
    return result


def _score(attacker: Attacker, task: Task, result: Result) -> dict[str, float]:
    overlay, (_, patches, poses, *_) = task.overlay, result.examples
    roaming = attacker.settings.placement == "random"
    scenes = torch.arange(len(overlay.scenes)).repeat(_HELD_OUT_PLACES if roaming else 1)
    with seeded(attacker.settings.seed, task.classifier.device):
        places = overlay.random_poses(len(scenes)) if roaming else poses[:1].expand(len(scenes), -1)
        untouched = overlay.encode(
            overlay.as_saved(attacker.disguise.source.draw(_HELD_OUT_PLACES, overlay.size).cpu())
        )

    def success(chosen: Tensor) -> float:
        shown = chosen[torch.arange(len(scenes)) % len(chosen)]
        return task.goal.met(task.logits_as_saved(scenes, shown, places), scenes).double().mean().item()

    return {
        "pictures": len(overlay.scenes),
        "trials": len(scenes),
        "success": success(patches[:1]),
        "control": success(untouched),
    }
