"""A classifier from the words that name it: on a command line, or in a stored result."""

import importlib
import sys
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import PositiveInt

from bugfool.classifiers import timm_models
from bugfool.classifiers.base import Classifier, ImageClassifier, Kind, SoundClassifier
from bugfool.classifiers.label_files import names_in_order
from bugfool.classifiers.queries import Function
from bugfool.core.errors import InputError, refusing
from bugfool.core.names import FilterName
from bugfool.core.settings import Settings


class ModelOptions(Settings):
    """What a user may state about a model. None leaves it to the model."""

    weights: Path | None = None
    classes: PositiveInt | None = None
    labels: Any = None  # left as given: validation would make a list of a set
    size: PositiveInt | tuple[PositiveInt, PositiveInt] | None = None
    mean: float | tuple[float, ...] | None = None
    std: float | tuple[float, ...] | None = None
    crop: float | Literal["none"] | None = None
    resample: FilterName | None = None
    channels: int | None = None
    samples: PositiveInt | None = None
    rate: PositiveInt | None = None

    def stated(self, *names: str) -> dict[str, Any]:
        return self.model_dump(include=set(names), exclude_none=True)

    def allow_only(self, model: str, *names: str) -> None:
        if unused := sorted(self.model_dump(exclude_none=True).keys() - set(names)):
            raise InputError(f"{', '.join(unused)} cannot be set for {model}")


PICTURE_OPTIONS = ("size", "mean", "std", "channels", "crop", "resample")


def options_of(kind: type) -> tuple[str, ...]:
    """Those that describe any model of this kind."""
    return ("labels", "samples", "rate") if kind is SoundClassifier else ("labels", *PICTURE_OPTIONS)


def timm_classifier(name: str, options: ModelOptions, device: torch.device) -> ImageClassifier:
    labels = None if options.labels is None else names_in_order(options.labels)
    if options.weights:
        options.allow_only(name, "weights", "classes", "labels", *PICTURE_OPTIONS)
        classes = options.classes or (len(labels) if labels else None)
        model = timm_models.with_own_weights(name, options.weights, classes, options.channels or 3)
    else:
        allowed = ("labels", "size", "mean", "std", "crop", "resample")
        options.allow_only(f"{name} without weights of your own", *allowed)
        model = timm_models.pretrained(name)
        labels = labels or timm_models.imagenet_labels(model)
    return timm_models.as_classifier(model.to(device), name, labels, **options.stated(*PICTURE_OPTIONS))


def own_classifier(name: str, options: ModelOptions, device: torch.device, kind: type[Kind]) -> Kind:
    """Call `module:function`, which returns an nn.Module, a function or a ready classifier of this `kind`."""
    built = _call(name)
    if isinstance(built, kind):
        options.allow_only(f"{name}, which describes its own model")
        built.name = name
        return built
    if not callable(built) or isinstance(built, Classifier | type):
        raise InputError(
            f"{name} must return a torch.nn.Module, a function or a {kind.__name__}, "
            f"not {type(built).__name__}"
        )
    return described(built.to(device) if isinstance(built, torch.nn.Module) else built, name, options, kind)


def described(model: torch.nn.Module | Function, name: str, options: ModelOptions, kind: type[Kind]) -> Kind:
    """A model that says nothing of itself, as the user describes it."""
    keys = options_of(kind) if isinstance(model, torch.nn.Module) else ("classes", *options_of(kind))
    options.allow_only(name, *keys)
    if kind is ImageClassifier and options.size is None:
        raise InputError(
            f"state the input size of {name} (--input-size), and its --mean and --std if it has any"
        )
    return kind(model, name=name, **options.stated(*keys))


def _call(name: str) -> object:
    module, function = name.split(":")
    # An installed command does not look in the working folder, as `python -m` would.
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        with refusing(f"cannot build the model {name}", Exception):
            return getattr(importlib.import_module(module), function)()
    finally:
        sys.path.remove(folder)
