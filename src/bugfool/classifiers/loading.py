"""Classifiers by name."""

import shlex
from pathlib import Path
from typing import Any

import pooch
import torch
from filelock import FileLock
from pydantic import ValidationError

from bugfool.classifiers import huggingface
from bugfool.classifiers.base import ImageClassifier, Kind, SoundClassifier
from bugfool.classifiers.checkpoints import file_and_part, load_weights, stored_labels, unadapted
from bugfool.classifiers.kinds import ModelKind, kind_of
from bugfool.classifiers.naming import PICTURE_OPTIONS, ModelOptions, own_classifier, timm_classifier
from bugfool.classifiers.onnx_models import onnx_classifier, provider_for
from bugfool.classifiers.speech import load_speech
from bugfool.classifiers.torch_files import exported_classifier, scripted_classifier
from bugfool.core.device import choose_device
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable
from bugfool.core.names import DEFAULT_MODEL
from bugfool.datasets import speech_model
from bugfool.datasets.fetch import fetch
from bugfool.datasets.source import ORIGIN, Source, identity

_FILE_LOADERS = {"onnx": onnx_classifier, "exported": exported_classifier, "torchscript": scripted_classifier}


def load_image_classifier(
    model: str | Path = DEFAULT_MODEL, *, device: str | None = None, **options: Any
) -> ImageClassifier:
    """Load a picture model by name, as `--model` does.

    Args:
        model: A timm name, Hugging Face id or folder, ONNX, .pt2 or TorchScript file, or `module:function`.
        device: "cpu", "cuda" or the like. By default, CUDA if there is one.
        options: `weights`, a checkpoint to load in its place; and any of `ImageClassifier`'s size, mean, std,
            channels, crop, resample, labels and classes, where the model does not state its own.
    """
    stated, where, kind = _checked(options), choose_device(device), kind_of(model)
    if kind == "other file":
        raise InputError(
            f"{model} is not an ONNX, torch.export or TorchScript model: give weights as --weights beside "
            "a timm name, and any other model as module:function"
        )
    _check_onnx_device(kind, device, where)
    names = stored_labels(stated.weights) if stated.weights and stated.labels is None else None
    if kind == "timm":
        stated = stated.model_copy(update={"labels": names}) if names else stated
        classifier = timm_classifier(str(model), stated, where)
        classifier.recipe = {"model": model, **stated.stated(*PICTURE_OPTIONS)}
        classifier.recipe |= {"classes": len(classifier.labels)} if stated.weights else {}
    else:
        without_weights = stated.model_copy(update={"weights": None})
        classifier = _load(str(model), kind, without_weights, where, ImageClassifier)
        if stated.weights:
            load_weights(unadapted(classifier.module), classifier.name, stated.weights)
            classifier.learn_to_read(names or classifier.labels, None, classifier.reader.batches)
    if stated.weights and classifier.recipe:
        file, part = file_and_part(stated.weights)
        classifier.recipe["weights"] = f"{file.resolve()}:{part}" if part else str(file.resolve())
    classifier.arguments = _arguments(model, stated)
    return classifier


def load_sound_classifier(
    model: str | Path | None = None, *, device: str | None = None, **options: Any
) -> SoundClassifier:
    """TensorFlow's speech model (fetched once) or a file of it, or any kind but timm's, as for pictures.

    `device` is as for pictures. `options` are any of `SoundClassifier`'s samples, rate, labels and classes.
    """
    stated, where = _checked(options), choose_device(device)
    if model and (kind := kind_of(model)) not in ("timm", "other file"):
        _check_onnx_device(kind, device, where)
        classifier = _load(str(model), kind, stated, where, SoundClassifier)
        classifier.arguments = _arguments(model, stated)
        return classifier
    stated.allow_only("the speech-commands model")
    path = Path(model) if model else cached(speech_model.SOURCE, "--model") / speech_model.GRAPH
    classifier = load_speech(path, where)
    classifier.recipe = {"model": str(path.resolve()) if model else None}
    return classifier


def cached(source: Source, flag: str) -> Path:
    """The data set in the user's cache, fetched on first use."""
    folder = Path(pooch.os_cache("bugfool"), f"{source.name}-{identity(source.name)[:16]}")
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / ORIGIN).exists():
            try:
                fetch(source, folder, retries=1)
            except InputError as error:
                raise InputError(f"{error}. Without it, name your own with {flag}") from error
    return folder


def _load(
    model: str, kind: ModelKind, stated: ModelOptions, device: torch.device, wanted: type[Kind]
) -> Kind:
    """The kinds that serve both pictures and sound."""
    if kind == "function":
        return own_classifier(model, stated, device, wanted)
    classifier: Any
    if kind == "huggingface":
        load = huggingface.sound_classifier if wanted is SoundClassifier else huggingface.picture_classifier
        classifier = load(model, stated, device)
    else:
        classifier = _FILE_LOADERS[kind](Path(model), stated, device, wanted)
    if kind in ("huggingface", "onnx"):
        source = str(Path(model).resolve()) if Path(model).exists() else model
        described = stated.stated(*PICTURE_OPTIONS, "samples", "rate")
        classes = {"classes": len(classifier.labels)} if kind == "onnx" else {}
        classifier.recipe = {"model": source, **described, **classes}
    return classifier


def _check_onnx_device(kind: ModelKind, named: str | None, device: torch.device) -> None:
    """By default an ONNX file runs where it can, but a device that was asked for is not passed over."""
    if kind == "onnx" and named and device.type != "cpu" and not provider_for(device):
        raise InputError(
            f"this onnxruntime cannot use {named}: install onnxruntime-gpu for CUDA, or give --device cpu"
        )


def _arguments(model: str | Path, stated: ModelOptions) -> str:
    """As the command takes them."""
    words = ["--model", str(model)]
    for name, value in stated.model_dump(exclude_none=True).items():
        if name != "labels" or isinstance(value, str | Path):
            text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            words += ["--input-size" if name == "size" else f"--{name}", text]
    return printable(shlex.join(words))


def _checked(options: dict[str, Any]) -> ModelOptions:
    with refusing("bad model option", ValidationError):
        return ModelOptions(**options)
