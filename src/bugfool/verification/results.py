"""Checking a stored result again, on its own model or another."""

import json
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from bugfool.attack.criterion import Criterion
from bugfool.attack.mix import Mix
from bugfool.attack.overlay import Overlay
from bugfool.auditing.record import AUDIT, Audit, read_audit
from bugfool.classifiers.base import Classifier, ImageClassifier, SoundClassifier
from bugfool.classifiers.kinds import runs_code
from bugfool.classifiers.labels import find_class
from bugfool.classifiers.loading import load_image_classifier, load_sound_classifier
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import visible_entries
from bugfool.core.framing import Framing
from bugfool.core.pictures import fitted, greyed, open_picture, to_bytes, to_image
from bugfool.defences.defended import behind
from bugfool.output.summaries import SUMMARY, describes, missing_folders
from bugfool.results.inventory import RECORD, altered_files, has_checksums, lies_in
from bugfool.results.record import Prediction, Record, Result
from bugfool.results.store import own_files, read_examples_table, read_record, read_result
from bugfool.verification.audits import verify_audit
from bugfool.verification.changes import picture_changes, sound_changes
from bugfool.verification.outcome import Answers, Verification, totals

_CONFIDENCE_TOLERANCE = 0.01  # other hardware rounds differently
_INPUTS_AT_ONCE = 16


def verify(
    folder: str | Path, classifier: Classifier | None = None, *, device: str | None = None
) -> Verification:
    """Check the files, and classify each example from its own, and again after some everyday changes.

    Args:
        folder: A result, an audit, or a run of several results. For a run, the counts are totals, and `parts`
            has each result by its folder's name.
        classifier: The model to ask. By default the stored one, if it can be loaded without running code.
        device: Where to load that.
    """
    folder = Path(folder)
    if (folder / AUDIT).exists():
        audit = read_audit(folder)
        return verify_audit(folder, audit, classifier or _own_model(audit, device))
    records, faults = stored_records(folder)
    models: dict[str, Classifier] = {}
    parts = {}
    for name, record in records.items():
        if (recipe := json.dumps(record.model["recipe"], sort_keys=True)) not in models:
            models[recipe] = classifier or _own_model(record, device)
        model = behind(record.model.get("defence"), models[recipe], record.model.get("defended_size", 0))
        parts[name] = _verify_result(folder / name, record, model, own=classifier is None)
    return parts[""] if "" in parts else totals(parts, faults)


def holds_sound(folder: Path) -> bool:
    records = [read_audit(folder)] if (folder / AUDIT).exists() else stored_records(folder)[0].values()
    return any("rate" in record.model for record in records)


def stored_records(folder: Path) -> tuple[dict[str, Record], list[str]]:
    """The record in each subfolder of a run, and the faults of the run itself. A lone result is named ""."""
    with refusing(f"cannot read {folder}", OSError):
        if (folder / RECORD).exists() or not (folder / SUMMARY).exists():
            return {"": read_record(folder)}, []
        parts = sorted(part for part in visible_entries(folder) if (part / RECORD).exists())
    records, faults = {}, []
    for part in parts:
        try:
            records[part.name] = read_record(part)
        except InputError as error:
            faults.append(str(error))
    if not records:
        raise InputError(faults[0] if faults else f"{folder} holds no result")
    if not describes(folder / SUMMARY, records):
        return records, [*faults, f"{SUMMARY} does not agree with the results"]
    missing = missing_folders(folder / SUMMARY, [part.name for part in parts])
    return records, [*faults, *(f"{name} is listed in {SUMMARY}, but is missing" for name in missing)]


def _verify_result(folder: Path, record: Record, model: Classifier, *, own: bool) -> Verification:
    with refusing(f"cannot read {folder}", OSError):
        altered = altered_files(folder, record)
    altered |= {name: "is a link" for name in own_files(record) if not lies_in(folder, name)}
    faults = [f"{name} {fault}" for name, fault in altered.items()]
    try:
        result = read_result(folder)
    except InputError as error:
        return Verification(model.name, record.examples, faults=(*faults, str(error)))
    reader = _Reader(model, result)
    own = own or _is_own(model, record, reader.clean)
    if own and not all(_agrees(*pair) for pair in zip(record.clean, reader.clean, strict=True)):
        faults.append("the clean input does not get the class and confidence that are recorded")

    table = read_examples_table(folder)
    packed = "file" not in table
    saved, wrong = _saved_examples(folder, [None] * len(table) if packed else list(table.file), result)
    scores = reader.logits(saved.values())
    for number, logits in zip(saved, scores, strict=True):
        index, confidence = result.examples.classes[number], result.examples.confidences[number]
        if own and not _agrees(Prediction(index=int(index), label="", confidence=float(confidence)), logits):
            wrong.setdefault(number, "it does not get the class and confidence of its row")

    photos = _framed_photos(folder, record, model) if isinstance(model, ImageClassifier) else {}
    photo_scores = reader.logits(photos.values())
    own_framing = isinstance(model, ImageClassifier) and asdict(model.framing) == record.model.get("framing")
    for number, works in zip(photos, reader.meets_goal(photo_scores, photos), strict=True):
        if own and own_framing and not works:
            faults.append(f"{_photo_name(number)} does not work through the model's resize and crop")
    faults += [
        f"{name} cannot be read"
        for number in range(record.examples)
        if (name := _photo_name(number)) in record.files and name not in altered and number not in photos
    ]

    def has_altered_file(number: int) -> bool:
        # A packed example is made of all the files.
        files = altered if packed else (table.file[number], table.patch[number], _photo_name(number))
        return any(file in altered for file in files)

    unchecked = []
    if not own:
        unchecked.append("classes and confidences, as this does not seem to be the result's own model")
    elif photos and not own_framing:
        unchecked.append("photos/ through the attack's own resize and crop, as this model has another")
    if not has_checksums(record):
        unchecked.append(
            "whether patches and places were edited: a packed result of format 1 has no checksums or examples"
            if packed
            else "edits that leave the files in agreement: format 1 has no checksums"
        )
    changes = sound_changes(result.overlay.rate) if isinstance(result.overlay, Mix) else picture_changes()
    changed = reader.logits(change(example) for example in saved.values() for change in changes.values())
    clean_margins = reader.criterion.margin(reader.clean, torch.arange(len(reader.clean)))
    return Verification(
        model=model.name,
        examples=record.examples,
        intact=sum(number not in wrong and not has_altered_file(number) for number in range(record.examples)),
        as_saved=reader.answers(scores, saved).kept,
        changes={name: reader.answers(changed[n :: len(changes)], saved) for n, name in enumerate(changes)},
        clean_meets_goal=bool((clean_margins > 0).any()),
        faults=(*faults, *(f"example {number}: {wrong[number]}" for number in sorted(wrong))),
        unchecked=tuple(unchecked),
        photos=reader.answers(photo_scores, photos),
        conditions=record.settings.get("conditions", "exact"),
    )


class _Reader:
    """A model's answers to a result's inputs. `numbers` says which example each row of logits is from."""

    def __init__(self, model: Classifier, result: Result) -> None:
        _check_suits(model, result.overlay)
        self.model, self.overlay, self.input_ids = model, result.overlay, result.examples.input_ids
        self.clean = self.logits(self.overlay.clean)
        self.criterion = Criterion(self.clean.argmax(dim=1), targeted=False)
        record = result.record
        if named := record.target or record.label:
            classes = torch.full((len(self.clean),), _class_in(model, record, named))
            self.criterion = Criterion(classes, targeted=bool(record.target))

    def logits(self, stored: Iterable[Tensor]) -> Tensor:
        nothing = torch.zeros(0, len(self.model.labels))
        return torch.cat([nothing, *map(self.model.classify, self._fed(stored))])

    def meets_goal(self, logits: Tensor, numbers: Iterable[int]) -> Tensor:
        return self.criterion.margin(logits, self.input_ids[list(numbers)]) > 0

    def answers(self, logits: Tensor, numbers: Iterable[int]) -> Answers:
        kept = self.meets_goal(logits, numbers)
        other = ~kept & (logits.argmax(dim=1) != self.clean.argmax(dim=1)[self.input_ids[list(numbers)]])
        return Answers(int(kept.sum()), int(other.sum()), int((~kept & ~other).sum()))

    def _fed(self, stored: Iterable[Tensor]) -> Iterator[Tensor]:
        inputs = iter(stored)
        if not isinstance(self.overlay, Mix):
            shape = self.model.shape
            inputs = (one if one.shape == shape else fitted(to_image(one), *shape[1:]) for one in inputs)
        while batch := list(islice(inputs, _INPUTS_AT_ONCE)):
            values = self.overlay.decode(torch.stack(batch))
            yield to_bytes(greyed(values)) / 255 if getattr(self.model, "channels", 3) == 1 else values


def _check_suits(model: Classifier, overlay: Overlay) -> None:
    if isinstance(overlay, Mix):
        samples = overlay.clean.shape[1]
        if not isinstance(model, SoundClassifier) or (model.rate, model.shape) != (overlay.rate, (samples,)):
            raise InputError(f"this result needs a model that hears {samples} samples at {overlay.rate} Hz")
    elif isinstance(model, SoundClassifier):
        raise InputError("this result holds pictures, not sound")


def _photo_name(number: int) -> str:
    return f"photos/{number:04}.png"


def _framed_photos(folder: Path, record: Record, model: ImageClassifier) -> dict[int, Tensor]:
    """What the model gets from each photo that can be read."""

    def framed(number: int) -> Tensor | None:
        try:
            return model.framing(open_picture(folder / _photo_name(number)), (model.shape[2], model.shape[1]))
        except InputError:
            return None

    numbers = [number for number in range(record.examples) if _photo_name(number) in record.files]
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:  # a large PNG takes seconds
        photos = zip(numbers, pool.map(framed, numbers), strict=True)
        return {number: photo for number, photo in photos if photo is not None}


def _saved_examples(
    folder: Path, files: list[str | None], result: Result
) -> tuple[dict[int, Tensor], dict[int, str]]:
    """By number: the examples that there are to classify, and what is wrong with any."""
    examples, faults = {}, {}
    firsts: dict[bytes, int] = {}
    for number, (file, patch) in enumerate(zip(files, result.examples.patches, strict=True)):
        try:
            with refusing("its patch cannot be laid at its place", RuntimeError, IndexError):
                rendered = result.attacked(slice(number, number + 1))[0]
            saved = result.overlay.read(folder / file) if file else rendered
            if saved.shape == rendered.shape:
                examples[number] = saved
            if not torch.equal(saved, rendered):
                faults[number] = f"{file} is not its patch, laid at its place"
        except InputError as error:
            faults[number] = str(error)
        if (first := firsts.setdefault(patch.numpy().tobytes(), number)) != number:
            faults[number] = f"it repeats the patch of example {first}"
    return examples, faults


def _agrees(stated: Prediction, logits: Tensor) -> bool:
    """In a near tie, either class may come first."""
    shares = logits.softmax(dim=0)
    return 0 <= stated.index < len(shares) and all(
        abs(float(share) - (stated.confidence or 0)) <= _CONFIDENCE_TOLERANCE
        for share in (shares[stated.index], shares.max())
    )


def _is_own(model: Classifier, record: Record, clean: Tensor) -> bool:
    """It has the same name, and the same doubt about each clean input: a name outlives retraining."""
    same_name = model.name.rpartition(":")[2] == record.model["name"].rpartition(":")[2]
    return same_name and all(
        _agrees(stated, logits)
        and math.isclose(
            1 - (stated.confidence or 0), 1 - float(logits.softmax(dim=0).max()), rel_tol=0.02, abs_tol=1e-6
        )
        for stated, logits in zip(record.clean, clean, strict=True)
    )


def _own_model(record: Record | Audit, device: str | None) -> Classifier:
    recipe = record.model["recipe"]
    # A stored result must never be able to name code for bugfool to run.
    if not recipe or (recipe["model"] and runs_code(recipe["model"])):
        raise InputError(
            f"a result cannot load {record.model['name']} by itself; give --model and its options"
        )
    load = load_sound_classifier if "rate" in record.model else load_image_classifier
    model = load(**recipe, device=device)
    if isinstance(model, ImageClassifier) and "framing" in record.model:
        model.framing = Framing(**record.model["framing"])  # the defaults may have changed since
    return model


def _class_in(model: Classifier, record: Record, named: Prediction) -> int:
    """The same class in this model: by name, or by index if it is the same model or either has no names."""
    index, label = named.index, named.label
    if index < len(model.labels) and (model.labels[index] in (label, str(index)) or label == str(index)):
        return index
    if model.recipe and model.recipe == record.model["recipe"] and label not in model.labels:
        return index
    return model.labels.index(label) if label in model.labels else find_class(model.labels, label)
