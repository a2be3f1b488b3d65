"""Checking a stored audit again."""

from pathlib import Path

from bugfool.auditing.record import AUDIT, SAFE, TABLE, Audit, read_rows
from bugfool.classifiers.base import Classifier
from bugfool.core.errors import InputError
from bugfool.core.pictures import read_picture
from bugfool.core.sound import FULL_SCALE, read_sound
from bugfool.core.tables import as_cell
from bugfool.defences.defended import Defended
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
    table, works = read_rows(folder), dict[str, bool]()
    for size in audit.sizes:
        rows = table[table["size"] == size.size]
        stated = {"outcome": size.attacked_accuracy, "square_outcome": size.square_accuracy}
        stated |= {f"{name}_outcome": share for name, share in size.by_conditions.items()}
        shown = {column: rows[column].isin(SAFE).mean() for column in stated if column in rows}
        if len(rows) != audit.inputs or any(share != stated[column] for column, share in shown.items()):
            faults.append(f"the figures of {AUDIT} at {size.label} do not agree with {TABLE}")
        defence = audit.settings["defence"]
        attacked = Defended(model, defence, int(size.amount)) if defence else model
        examples = rows.melt(
            ["class", "clean"], [c for c in rows if c.endswith("example")], value_name="name"
        )
        for name, truth in zip(examples.name, examples["class"], strict=True):
            if name in audit.files and name not in altered and name not in works:
                values = (
                    read_sound(folder / name) / FULL_SCALE
                    if audit.kind == "clip"
                    else read_picture(folder / name) / 255
                )
                answer = int(attacked.classify(values[None]).argmax())
                works[name] = _is_wrong(answer, truth, audit, model)
    faults += [f"{name} does not fool the model" for name, fools in works.items() if not fools]
    same = audit.weights_checksum in (None, model.checksum())
    unchecked: tuple[str, ...] = ("the inputs that were not fooled: only a new audit can test those",)
    unchecked += ("these are not the weights that were audited",) * (not same)
    examples = sum(name.startswith("examples/") for name in audit.files)
    return Verification(
        model.name,
        examples,
        len(works),
        sum(works.values()),
        faults=tuple(faults),
        unchecked=unchecked,
        is_audit=True,
    )


def _is_wrong(answer: int, truth: str, audit: Audit, model: Classifier) -> bool:
    if audit.target:
        return answer == audit.settings["target"]
    names = [as_cell(label) for label in audit.labels or model.labels]
    if truth not in names:
        raise InputError(
            f"the model has no class called {truth!r}, as the audit has: give --model and --labels"
        )
    return names[answer] != truth
