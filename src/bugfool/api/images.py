"""Attacks on one picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import torch
from torch import Tensor

from bugfool.api.disguises import PictureDisguise
from bugfool.api.inputs import (
    PathLike,
    Picture,
    Size,
    Target,
    as_image,
    as_mask,
    class_of,
    patch_side,
    usual_method,
    wrapped,
)
from bugfool.attack.base import Attack
from bugfool.attack.driver import Callbacks, Progress
from bugfool.attack.task import Task
from bugfool.attacks.registry import PICTURE_ATTACKS
from bugfool.attacks.tasks import picture_task
from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.loading import load_image_classifier
from bugfool.core.errors import InputError
from bugfool.core.framing import Framing
from bugfool.core.names import PAPER_SIDE, ConditionsName, DefenceName, PlacementName
from bugfool.core.settings import PictureSettings, TextureSettings
from bugfool.defences.defended import behind
from bugfool.results.record import Result
from bugfool.results.recording import run_attack
from bugfool.transforms.photo import Photo

_USUAL_SIZE = f"{100 * 128 / PAPER_SIDE}%"  # the paper's largest
_SIZE_STEP = 8


class ImageOptions(TypedDict, total=False):
    label: Target
    size: Size | None
    examples: int
    conditions: ConditionsName
    placement: PlacementName | None
    method: str | None
    guide: ImageClassifier | str | None
    defence: DefenceName | None
    disguise: PathLike | None
    mask: Picture | None
    seed: int
    max_passes: int | None
    batch: int | None
    train_on: bool
    judge: bool
    progress: Progress | None


def attack_image(
    classifier: ImageClassifier, image: Picture, target: Target, **options: Unpack[ImageOptions]
) -> Result:
    """Find adversarial patches that make a classifier misread one picture.

    Args:
        classifier: The model, wrapped.
        image: A path, a PIL image, or floats [channels, height, width] in [0, 1].
        target: The class to reach, by index or name. With None, any class but `label` will do.
        label: The true class. By default, the one that the clean picture gets.
        size: The side of the patch's square, in pixels of the model's input or as a share like "30%".
        examples: How many distinct examples to find.
        conditions: What each must survive: "exact", "digital" or "physical".
        placement: "optimised" or "pepg" to search for one place; "random" for a patch that works anywhere.
        method: "fast", "paper" or "query". By default "fast", or "query" if the model has no gradient.
        guide: A surrogate model, or its name, whose gradients propose markings to "query".
        defence: "jpeg", "lgs" or "patchcleanser", to put in front of the model.
        disguise: A generator file, a picture, a folder of them, or "square". By default, moths.
        mask: A picture that is white where the patch may go.
        seed: The same one gives the same result on the same CPU.
        max_passes: The budget, in inputs that the model gets.
        batch: The inputs of one iteration.
        train_on: With "random" placement, whether to train until a patch works at most places.
        judge: Whether to measure the natural share.
        progress: Called with the examples found and the passes spent.
    """
    attacker = Attacker(classifier, target, options)
    return attacker.attack([attacker.read(image)])


def smallest_patch(
    classifier: ImageClassifier, image: Picture, target: Target, **options: Unpack[ImageOptions]
) -> Iterator[Result]:
    """Bisect on the size, in steps of 8 px up to `size`, and yield each attempt.

    Arguments are `attack_image`'s. The last solved attempt is the smallest.
    It assumes that a larger patch never does worse.
    """
    attacker = Attacker(classifier, target, options)
    framed = attacker.read(image)
    size = works = attacker.settings.size
    fails = 0
    while True:
        attacker.settings = attacker.settings.model_copy(update={"size": size})
        result = attacker.attack([framed])
        yield result
        if result.record.status not in ("solved", "unsolved"):
            return
        works, fails = (size, fails) if result.record.status == "solved" else (works, size)
        between = range(fails + _SIZE_STEP, works, _SIZE_STEP)
        if not between:
            return
        size = between[len(between) // 2]


class Framed(NamedTuple):
    """A picture as the model gets it, where the patch may go on it, and what it was made from."""

    pixels: Tensor
    mask: Tensor | None
    photo: Photo


class Attacker:
    """A classifier, a target and options: checked and loaded once, for any number of pictures."""

    def __init__(self, classifier: ImageClassifier, target: Target, options: ImageOptions) -> None:
        self.classifier, self.options = wrapped(classifier, ImageClassifier), options
        self.target, self.label = class_of(target, classifier), class_of(options.get("label"), classifier)
        self.mask, self.progress = options.get("mask"), options.get("progress")
        guide, defence = options.get("guide"), options.get("defence")
        method = options.get("method") or ("fast" if classifier.has_gradient and not guide else "query")
        self.settings = self._settings(method, patch_side(options.get("size") or _USUAL_SIZE, classifier))
        self.classifier = behind(defence, self.classifier, self.settings.size)
        if guide and PICTURE_ATTACKS[method].white_box:
            raise InputError("a guide is for the method query")
        if isinstance(guide, str):
            guide = load_image_classifier(guide, device=str(classifier.device))
        if guide and not guide.has_gradient:
            raise InputError(f"a guide needs a gradient, and {guide.name} has none")
        self.guide = guide
        judge = options.get("judge", True)
        self.disguise = PictureDisguise(options.get("disguise"), classifier.device, judge=judge)
        self._open = lru_cache(maxsize=1)(as_image)

    def read(self, picture: Picture) -> Framed:
        original = partial(self._open, picture) if isinstance(picture, str | Path) else as_image(picture).copy
        image = original()
        _, height, width = self.classifier.shape
        # The paper's rule is about one array, and a picture of the input's own size is that array.
        as_it_is = self.settings.conditions == "exact" and image.size == (width, height)
        framing = Framing() if as_it_is else self.classifier.framing
        photo = Photo(original, image.size, framing, (width, height))
        mask = None if self.mask is None else as_mask(self.mask, photo)
        return Framed(framing(image, photo.shape), mask, photo)

    def task(self, pictures: Sequence[Framed]) -> Task:
        """Several pictures share one universal patch."""
        pixels, masks, photos = zip(*pictures, strict=True)
        mask = None if self.mask is None else torch.stack(masks).all(dim=0)
        clean = torch.stack(pixels)
        task = picture_task(self.classifier, clean, self.target, self.settings, mask, photos, self.label)
        return replace(task, universal=len(pictures) > 1, surrogate=self.guide)

    def chosen(self, task: Task) -> tuple[type[Attack], PictureSettings]:
        """Unless a method was named, a module that turns out to have no gradient gets `query`."""
        settings = self.settings
        if not self.options.get("method") and settings.method == "fast" and usual_method(task) == "query":
            settings = self._settings("query", settings.size)
        return PICTURE_ATTACKS[settings.method], settings

    def attack(self, pictures: Sequence[Framed]) -> Result:
        task = self.task(pictures)
        result = run_attack(task, *self.chosen(task), self.disguise.source, Callbacks(self.progress))
        result.record.disguise |= {"source": self.disguise.name, "masked": self.mask is not None}
        result.record.left_out = dict(self.disguise.left_out)
        self.disguise.judging.record(result)
        if task.transformations.is_exact:
            return result
        examples = zip(*result.examples, strict=True)
        photos = [partial(pictures[n].photo.attacked, patch, pose) for n, patch, pose, *_ in examples]
        return replace(result, photos=photos)

    def _settings(self, method: str, size: int) -> PictureSettings:
        if not (kind := PICTURE_ATTACKS.get(method)):
            raise InputError(f"the method must be one of {', '.join(PICTURE_ATTACKS)}, not {method!r}")
        others = {"disguise", "mask", "judge", "progress", "guide", "defence", "label"}
        others |= {"train_on"} - kind.Settings.model_fields.keys()
        stated: dict[str, Any] = {key: value for key, value in self.options.items() if key not in others}
        if not kind.white_box and (placement := stated.get("placement")) in ("random", "pepg"):
            raise InputError(
                f"{method} has its own search for a place: {placement} placement needs a gradient"
            )
        if method == "fast" and self.options.get("disguise"):
            stated.setdefault("texture", TextureSettings(last_resort=0))  # the user chose those colours
        return kind.configured(self.classifier.device.type, **stated | {"size": size, "method": method})
