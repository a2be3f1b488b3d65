"""A model's weights, out of whatever a training script saved around them."""

import argparse
import pickle
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bugfool.classifiers.label_files import names_in_order
from bugfool.core.errors import InputError, refusing

_EMA = re.compile(r"(^|[._])ema([._]|$)", re.IGNORECASE)


class Adapter(nn.Module):
    """What bugfool puts round a user's module to feed it, which is no part of that module's weights."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model


def unadapted(module: nn.Module) -> nn.Module:
    return module.model if isinstance(module, Adapter) else module


def file_and_part(weights: Path) -> tuple[Path, str]:
    """Split `last.pth:state_dict_ema`. The part is empty if none is named."""
    file, _, part = str(weights).rpartition(":")
    return (Path(file), part) if not weights.is_file() and Path(file).is_file() else (weights, "")


def stored_labels(weights: Path) -> list[str] | None:
    """The names in a checkpoint's `class_to_idx`, as torchvision's ImageFolder gives it."""
    file, _ = file_and_part(weights)
    content = {} if file.suffix.lower() == ".safetensors" else _read(file)
    mapping = content.get("class_to_idx") if isinstance(content, Mapping) else None
    return names_in_order(mapping) if mapping else None


def load_weights(model: nn.Module, name: str, weights: Path) -> None:
    file, part = file_and_part(weights)
    tensors, wanted = dict(_tensors_in(_read(file))), model.state_dict()
    needed = [key for key in wanted if not key.endswith("num_batches_tracked")]
    if not needed:
        raise InputError(
            f"{name} has no weights that could be replaced: it is not a torch model, or is frozen"
        )
    prefixes = _fullest_prefixes(tensors, needed)
    misfit = f"{weights} does not fit {name}"
    if not prefixes:
        raise InputError(f"{misfit}: it holds none of that model's tensors, such as {needed[0]}")
    if missing := [key for key in needed if prefixes[0] + key not in tensors]:
        raise InputError(f"{misfit}: it lacks {len(missing)} of {len(needed)} tensors, such as {missing[0]}")

    prefix = _chosen(prefixes, tensors, file, part)
    nested = tuple(other for other in prefixes if len(other) > len(prefix))
    state = {
        key.removeprefix(prefix): tensor
        for key, tensor in tensors.items()
        if key.startswith(prefix) and not key.startswith(nested)
    }
    if extra := [key for key in state if key not in wanted]:
        raise InputError(f"{misfit}: it has {len(extra)} tensors too many, such as {extra[0]}")
    _check_shapes(state, wanted, getattr(model, "num_classes", None), misfit)
    with refusing(misfit, RuntimeError):
        model.load_state_dict(state)
    # Some models cache what they derive from their weights, until they are next put in training mode.
    if not isinstance(model, torch.fx.GraphModule):
        was_training = model.training
        model.train().train(was_training)


def _read(file: Path) -> object:
    if not file.is_file():
        raise InputError(f"cannot read {file}: no such file")
    # Damaged pickles fail with nearly any kind of error.
    with refusing(f"cannot read {file} as weights", Exception):
        if file.suffix.lower() == ".safetensors":
            return load_file(file)
        try:
            with torch.serialization.safe_globals([argparse.Namespace]):  # timm's train.py saves one
                return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            found = re.search(r"GLOBAL (\S+)", str(error))
            raise InputError(
                f"{file} holds {found[1] if found else 'something other than tensors'}, which is not loaded "
                "because that could run code; save the weights alone: torch.save(model.state_dict(), FILE)"
            ) from error


def _tensors_in(content: object, path: str = "") -> Iterator[tuple[str, Tensor]]:
    """Every tensor under its dotted path, so that nesting and prefixes are one thing."""
    if isinstance(content, Tensor):
        yield path.replace("_orig_mod.", "").removesuffix("."), content  # torch.compile may wrap any layer
    elif isinstance(content, Mapping | list | tuple):
        for key, value in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _tensors_in(value, f"{path}{key}.")


def _fullest_prefixes(tensors: dict[str, Tensor], needed: list[str]) -> list[str]:
    """The prefixes under which most of the `needed` names are found."""
    names = set(needed)
    cuts = ((key, cut.end()) for key in tensors for cut in re.finditer(r"^|\.", key))
    counts = Counter(key[:start] for key, start in cuts if key[start:] in names)
    return [prefix for prefix, count in counts.items() if count == max(counts.values())]


def _chosen(prefixes: list[str], tensors: dict[str, Tensor], file: Path, part: str) -> str:
    parts = {prefix.removesuffix(".") or "top": prefix for prefix in prefixes}
    choices = " or ".join(f"{file}:{name}" for name in parts)
    if part:
        within = [parts[part]] if part in parts else [p for p in prefixes if p.startswith(f"{part}.")]
        if len(within) != 1:
            raise InputError(f"{part!r} is not one set of this model's weights; give {choices}")
        return within[0]
    if len(prefixes) > 1:
        raise InputError(f"{file} holds {len(prefixes)} sets of weights; choose one: {choices}")
    # An average kept in another layout, or a head outside the model, may be what the user runs.
    for key, tensor in tensors.items():
        is_weight = tensor.ndim > 1 and (key.endswith("weight") or _EMA.search(key))
        if is_weight and not key.startswith(prefixes[0]):
            raise InputError(f"{file} also holds other weights, such as {key}; to do without them: {choices}")
    return prefixes[0]


def _check_shapes(state: dict[str, Tensor], wanted: dict[str, Tensor], classes: object, misfit: str) -> None:
    wrong = {key: (t.shape, wanted[key].shape) for key, t in state.items() if t.shape != wanted[key].shape}
    for key, (found, ours) in wrong.items():
        if not (found and ours[:1] == (classes,) and found[1:] == ours[1:]):
            raise InputError(f"{misfit}: its {key} has the shape {list(found)}, not {list(ours)}")
    if wrong:
        found, _ = wrong.popitem()[1]
        raise InputError(
            f"{misfit}: its class count is {found[0]}, not {classes}; "
            f"give --classes {found[0]}, or --labels with {found[0]} names"
        )
