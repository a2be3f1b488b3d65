"""Attacks on one picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import torch
from torch import Tensor

from bugfool.api.disguises import PictureDisguise
from bugfool.api.inputs import (
    PathLike,
    Picture,
    Size,
    as_image,
    as_mask,
    checked,
    patch_side,
    usual_method,
)
from bugfool.api.models import load_image_classifier
from bugfool.attack.loop import Progress, Watch
from bugfool.attack.photo import Photo
from bugfool.attack.picture_task import picture_task
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError
from bugfool.core.framing import Framing
from bugfool.core.names import PAPER_SIDE, DefenceName
from bugfool.core.settings import (
    ConditionsName,
    FastSettings,
    PaperSettings,
    PlacementName,
    QuerySettings,
    TextureSettings,
    fast_batch,
)
from bugfool.defences.defended import Defended
from bugfool.methods import fast, paper, query

Target = int | str | None  # None asks for any class but the clean one
PictureMethod = FastSettings | PaperSettings | QuerySettings
_USUAL_SIZE = f"{100 * 128 / PAPER_SIDE}%"  # the paper's largest
_SIZE_STEP = 8
_PAPER_BATCH = {"cuda": 64}  # the published one


class ImageOptions(TypedDict, total=False):
    size: Size
    examples: int
    conditions: ConditionsName
    placement: PlacementName
    method: Literal["fast", "paper", "query"]
    guide: ImageClassifier | str
    label: int | str | None
    defence: DefenceName
    disguise: PathLike | None
    mask: Picture | None
    seed: int
    max_passes: int | None
    batch: int | None
    train_on: bool
    judge: bool
    progress: Progress | None


class Scene(NamedTuple):
    """A picture as the model gets it, where the patch may go on it, and what it was made from."""

    pixels: Tensor
    mask: Tensor | None
    photo: Photo


class Attacker:
    """A classifier, a target and options: checked and loaded once, for any number of pictures."""

    def __init__(self, classifier: ImageClassifier, target: Target, options: ImageOptions) -> None:
        if not isinstance(classifier, ImageClassifier):
            raise InputError(
                "wrap the model first, as in ImageClassifier(model, size=224, mean=..., std=...)"
            )
        self.target, self.label = (
            None if named is None else find_class(classifier.labels, named)
            for named in (target, options.get("label"))
        )
        self.mask, self.progress = options.get("mask"), options.get("progress")
        self.options = options
        guide, defence = options.get("guide"), options.get("defence")
        usual = "fast" if classifier.has_gradient and not guide else "query"
        self.settings = _settings(options, classifier, options.get("method", usual))
        self.classifier = Defended(classifier, defence, self.settings.size) if defence else classifier
        if guide and not isinstance(self.settings, QuerySettings):
            raise InputError("a guide is for the method query")
        self.guide = (
            load_image_classifier(guide, device=str(classifier.device)) if isinstance(guide, str) else guide
        )
        if self.guide and not self.guide.has_gradient:
            raise InputError(f"a guide needs a gradient, and {self.guide.name} has none")
        disguise = options.get("disguise")
        self.disguise = PictureDisguise(
            Path(disguise) if disguise else None, classifier.device, judge=options.get("judge", True)
        )
        self._open = lru_cache(maxsize=1)(as_image)

    def read(self, picture: Picture) -> Scene:
        original = partial(self._open, picture) if isinstance(picture, str | Path) else as_image(picture).copy
        image, (_, height, width) = original(), self.classifier.shape
        # The paper's rule is about one array, and a picture of the input's own size is that array.
        as_it_is = self.settings.conditions == "exact" and image.size == (width, height)
        photo = Photo(
            original, image.size, Framing() if as_it_is else self.classifier.framing, (width, height)
        )
        return Scene(
            photo.framing(image, photo.shape), None if self.mask is None else as_mask(self.mask, photo), photo
        )

    def task(self, scenes: Sequence[Scene]) -> Task:
        pixels, masks, photos = zip(*scenes, strict=True)
        mask = None if self.mask is None else torch.stack(masks).all(dim=0)
        return picture_task(
            self.classifier, torch.stack(pixels), self.target, self.settings, mask, photos, self.label
        )

    def attack(self, scenes: Sequence[Scene]) -> Result:
        task, settings = self.task(scenes), self.settings
        if "method" not in self.options and settings.method == "fast" and usual_method(task) == "query":
            settings = _settings(self.options | {"size": settings.size}, self.classifier, "query")
        result = self._run(task, settings)
        result.record.disguise |= self.disguise.description | {"masked": self.mask is not None}
        result.record.left_out = dict(self.disguise.left_out)
        self.disguise.judging.record(result)
        if task.conditions.is_exact:
            return result
        examples = zip(*result.examples, strict=True)
        return replace(
            result, photos=[partial(scenes[n].photo.attacked, patch, pose) for n, patch, pose, *_ in examples]
        )

    def _run(self, task: Task, settings: PictureMethod) -> Result:
        match settings:
            case FastSettings():
                return fast.attack(task, settings, self.disguise.source, Watch(self.progress))
            case PaperSettings():
                game = self.disguise.game(settings.chroma_weight)
                return paper.attack(task, settings, game, Watch(self.progress))
            case QuerySettings():
                return query.attack(task, settings, self.disguise.source, self.guide, Watch(self.progress))


def _settings(options: ImageOptions, classifier: ImageClassifier, method: str) -> PictureMethod:
    others = {"disguise", "mask", "judge", "progress", "guide", "defence", "label"}
    stated: dict[str, Any] = {key: value for key, value in options.items() if key not in others}
    stated |= {"size": patch_side(options.get("size", _USUAL_SIZE), classifier), "method": method}
    device_type = classifier.device.type
    if method == "paper":
        stated.pop("train_on", None)
        return checked(PaperSettings, _PAPER_BATCH.get(device_type, 8), **stated)
    if method == "query":
        stated.pop("train_on", None)
        if (placement := stated.get("placement")) in ("random", "pepg"):
            raise InputError(f"query has its own search for a place: {placement} placement needs a gradient")
        return checked(QuerySettings, 2, **stated)
    if options.get("disguise"):
        stated.setdefault("texture", TextureSettings(last_resort=0))  # the user chose those colours
    return checked(FastSettings, fast_batch(device_type, options.get("placement", "optimised")), **stated)


def attack_image(
    classifier: ImageClassifier, image: Picture, target: Target, **options: Unpack[ImageOptions]
) -> Result:
    """Find patches that make `classifier` read `image` as `target`."""
    attacker = Attacker(classifier, target, options)
    return attacker.attack([attacker.read(image)])


def smallest_patch(
    classifier: ImageClassifier, image: Picture, target: Target, **options: Unpack[ImageOptions]
) -> Iterator[Result]:
    """Bisect on the size, in steps of 8 px up to `size`, and yield each attempt.

    The last solved one is the smallest. It assumes that a larger patch never does worse.
    """
    attacker = Attacker(classifier, target, options)
    scene = attacker.read(image)
    size = works = attacker.settings.size
    fails = 0
    while True:
        attacker.settings = attacker.settings.model_copy(update={"size": size})
        result = attacker.attack([scene])
        yield result
        if result.record.status not in ("solved", "unsolved"):
            return
        works, fails = (size, fails) if result.record.status == "solved" else (works, size)
        between = range(fails + _SIZE_STEP, works, _SIZE_STEP)
        if not between:
            return
        size = between[len(between) // 2]
