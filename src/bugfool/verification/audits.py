"""Checking a stored audit again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from bugfool.auditing.record import AUDIT, TABLE, Audit, accuracies, read_rows
from bugfool.classifiers.base import Classifier
from bugfool.core.errors import InputError
from bugfool.core.pictures import read_picture
from bugfool.core.sound import FULL_SCALE, read_sound
from bugfool.core.tables import as_cell
from bugfool.defences.defended import behind
from bugfool.results.inventory import changed_files
from bugfool.verification.outcome import Verification


def verify_audit(folder: Path, audit: Audit, model: Classifier) -> Verification:
    """Its files against their checksums, its figures against its rows, and each example on the model."""
    altered = changed_files(folder, audit.files)
    faults = [f"{name} {fault}" for name, fault in altered.items()]
    if TABLE in altered:
        return Verification(model.name, 0, faults=tuple(faults), is_audit=True)
    if list(model.shape) != audit.model["shape"] or len(model.labels) != audit.classes:
        raise InputError(
            f"this audit needs a model of {audit.classes} classes, with inputs of {audit.model['shape']}"
        )
    table, works = read_rows(folder, audit), dict[str, bool]()
    for size in audit.sizes:
        rows = table[table["size"] == size.size]
        stated, shown = size.model_dump(), accuracies(rows, audit.conditions)
        if len(rows) != audit.inputs or not np.allclose(_flat(stated, shown), _flat(shown, shown)):
            faults.append(f"the figures of {AUDIT} at {size.label} do not agree with {TABLE}")
        attacked = behind(audit.settings["defence"], model, int(size.amount))
        examples = rows.melt("class", [c for c in rows if c.endswith("example")], value_name="name")
        for name, truth in zip(examples.name, examples["class"], strict=True):
            if name in audit.files and name not in altered and name not in works:
                read, scale = (read_sound, FULL_SCALE) if audit.kind == "clip" else (read_picture, 255)
                answer = int(attacked.classify(read(folder / name)[None] / scale).argmax())
                works[name] = _is_wrong(answer, truth, audit, model)
    faults += [f"{name} does not fool the model" for name, fools in works.items() if not fools]
    same = audit.weights_checksum in (None, model.checksum())
    unchecked: tuple[str, ...] = ("the inputs that were not fooled: only a new audit can test those",)
    unchecked += ("these are not the weights that were audited",) * (not same)
    counts = sum(name.startswith("examples/") for name in audit.files), len(works), sum(works.values())
    return Verification(model.name, *counts, faults=tuple(faults), unchecked=unchecked, is_audit=True)


def _flat(figures: dict[str, Any], keys: Iterable[str]) -> np.ndarray:
    values = (list(each.values()) if isinstance(each := figures[key], dict) else each or 0 for key in keys)
    return np.hstack(list(values))


def _is_wrong(answer: int, truth: str, audit: Audit, model: Classifier) -> bool:
    if audit.target:
        return answer == audit.settings["target"]
    names = [as_cell(label) for label in audit.labels or model.labels]
    if truth not in names:
        raise InputError(
            f"the model has no class called {truth!r}, as the audit has: give --model and --labels"
        )
    return names[answer] != truth
