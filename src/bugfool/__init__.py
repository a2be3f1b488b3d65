"""Adversarial examples that hide in plain sight. docs/reference.md describes every name here."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bugfool.api import (
        Audit,
        BatchResult,
        ImageClassifier,
        InputError,
        Result,
        SoundClassifier,
        apply_patch,
        attack_audio,
        attack_batch,
        attack_folder,
        attack_image,
        attack_universal,
        audit,
        compare,
        harden,
        load_image_classifier,
        load_result,
        load_sound_classifier,
        natural_share,
        print_patch,
        save_result,
        smallest_patch,
        train_disguise,
        verify,
    )

__all__ = [
    "Audit",
    "BatchResult",
    "ImageClassifier",
    "InputError",
    "Result",
    "SoundClassifier",
    "apply_patch",
    "attack_audio",
    "attack_batch",
    "attack_folder",
    "attack_image",
    "attack_universal",
    "audit",
    "compare",
    "harden",
    "load_image_classifier",
    "load_result",
    "load_sound_classifier",
    "natural_share",
    "print_patch",
    "save_result",
    "smallest_patch",
    "train_disguise",
    "verify",
]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, which `bugfool --help` and Snakemake must not wait for.
    if name in __all__:
        return getattr(importlib.import_module("bugfool.api"), name)
    raise AttributeError(f"module 'bugfool' has no attribute {name!r}")
