"""Any classifier that timm knows by name. timm takes seconds to import, so it is imported on use."""

from collections import Counter
from pathlib import Path
from typing import Any

import torch

from bugfool.classifiers.base import ImageClassifier, reframed
from bugfool.classifiers.checkpoints import load_weights
from bugfool.classifiers.labels import Labels
from bugfool.core.device import seeded
from bugfool.core.errors import InputError, refusing
from bugfool.core.framing import Framing
from bugfool.core.hub import limit_hub_timeout


def pretrained(name: str, file: Path | None = None, **options: int) -> torch.nn.Module:
    """The published weights: from the model hub, or from a `file` fetched earlier."""
    import timm

    name = _with_source(name)
    overlay = {"file": str(file)} if file else None
    limit_hub_timeout()
    with seeded(0), refusing(f"cannot get the published weights of {name}", OSError, RuntimeError):
        model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)  # type: ignore[arg-type]
    return model.eval().requires_grad_(False)


def with_own_weights(name: str, weights: Path, classes: int | None, channels: int) -> torch.nn.Module:
    import timm

    with seeded(0), refusing(f"cannot build {name}", RuntimeError):
        model = timm.create_model(_with_source(name), num_classes=classes, in_chans=channels)
    load_weights(model, name, weights)
    return model.eval().requires_grad_(False)


def _with_source(name: str) -> str:
    return f"hf-hub:{name}" if name.startswith("timm/") else name


def imagenet_labels(model: torch.nn.Module) -> list[str] | None:
    """WordNet's synonyms; where two classes have the same ones, with their definitions."""
    from timm.data import ImageNetInfo, infer_imagenet_subset

    if not (subset := infer_imagenet_subset(model)):
        return None
    info = ImageNetInfo(subset)
    names = info.label_descriptions()
    defined = [full.replace(":", ",", 1) for full in info.label_descriptions(detailed=True)]
    counts = Counter(names)
    return [full if counts[name] > 1 else name for name, full in zip(names, defined, strict=True)]


def as_classifier(model: torch.nn.Module, name: str, labels: Labels, **stated: Any) -> ImageClassifier:
    """Wrap a timm model, with its own input size, crop and normalisation unless others are `stated`."""
    config: dict = model.pretrained_cfg  # type: ignore[assignment]
    options = {"size": tuple(config["input_size"][1:]), "mean": config["mean"], "std": config["std"]}
    mode = config.get("crop_mode", "center")
    if mode == "border" and "crop" not in stated:
        raise InputError(
            f"{name} pads a picture to its input, which bugfool cannot: pad yours, and give --crop none"
        )
    own = Framing(config.get("crop_pct", 0.875), mode != "center", config.get("interpolation", "bicubic"))
    options |= stated | {"crop": reframed(own, stated.get("crop"), None)}
    return ImageClassifier(model, labels=labels, name=name, tune=True, **options)


def published_classifier(name: str, device: torch.device, file: Path | None = None) -> ImageClassifier:
    model = pretrained(name, file).to(device)
    return as_classifier(model, name, imagenet_labels(model))
