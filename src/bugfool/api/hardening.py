"""A model fine-tuned against moths, with an audit before and after."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor

from bugfool.api.audit_run import AuditProgress, Source
from bugfool.api.auditing import AuditOptions, Auditor
from bugfool.api.inputs import PathLike, Size
from bugfool.api.saving import check_apart, claimed
from bugfool.attack.task import NoGradient
from bugfool.auditing.hardening import hardened
from bugfool.auditing.held_out import chosen, near_copies
from bugfool.auditing.record import Audit
from bugfool.classifiers.adapters import unadapted
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file, printable
from bugfool.core.settings import ConditionsName, HardeningSettings
from bugfool.core.weights import save_tensors

_SUFFIXES = (".safetensors", ".pt", ".pth")
_MOST_BYTES = 4 * 2**30
_CHECKED = 2000  # pictures, to tell whether the labels fit
_MOST_LOSS = 0.1  # of clean accuracy
_FEWEST_PICTURES = 10


@dataclass(frozen=True)
class Hardened:
    classifier: ImageClassifier
    trained_on: int
    left_out: dict[str, str]
    before: Audit
    after: Audit
    audits: Path  # holds before/ and after/


def harden(
    classifier: ImageClassifier,
    folder: PathLike,
    out: PathLike,
    *,
    size: Size = "30%",
    held_out: PathLike | None = None,
    steps: int | None = None,
    rate: float | None = None,
    conditions: ConditionsName = "digital",
    max_passes: int | None = None,
    seed: int = 0,
    judge: bool = True,
    progress: AuditProgress | None = None,
) -> Hardened:
    """Fine-tune a copy on a labelled folder, and save its weights as `out`. An interrupted call resumes."""
    folder, out = Path(folder), Path(out)
    audits = out.with_name(f"{out.name}.audits")
    _check(classifier, out)
    for inputs in filter(None, (folder, held_out)):
        check_apart(Path(inputs), audits)
    options = AuditOptions(
        sizes=[size], conditions=conditions, max_passes=max_passes, seed=seed, judge=judge, progress=progress
    )
    with ExitStack() as claims:
        before, after = (claims.enter_context(claimed(audits / name, True)) for name in ("before", "after"))
        auditor = Auditor(classifier, options)
        stated: dict[str, Any] = {
            "size": auditor.threats[0].amount,
            "steps": steps,
            "rate": rate,
            "seed": seed,
        }
        with refusing("bad setting", ValidationError):
            settings = HardeningSettings(**{key: value for key, value in stated.items() if value is not None})
        left_out: dict[str, str] = {}
        training, unseen = _split(auditor, folder, Path(held_out) if held_out else None, left_out)
        pictures, classes = _stacked(training)
        _check_labels(classifier, pictures, classes, folder)
        try:
            auditor.threats[0].task(pictures[:1]).require_gradient()
        except NoGradient as error:
            raise InputError(f"{error.reason}, so no moth can be made to train it on") from error

        known = [
            classifier.checksum(),
            classifier.description(),
            auditor.disguise.checksum,
            settings.model_dump(),
        ]
        run = hashlib.sha256(json.dumps(known, default=str).encode())
        run.update(pictures.numpy().data)
        run.update(classes.numpy().data)
        checkpoint = Checkpoint(audits / f".{run.hexdigest()[:12]}.resume")
        first = auditor.run(unseen, left_out, before)
        with refusing(f"cannot write {checkpoint.path}", OSError):
            student, _ = hardened(
                classifier, pictures, classes, auditor.disguise.source, settings, checkpoint
            )
        second = Auditor(student, options).run(unseen, left_out, after)
        _check_not_ruined(classifier, student, *_stacked(unseen), audits)
        _check(classifier, out)  # anew: training may have taken hours
        _save(student, out)
        checkpoint.path.unlink(missing_ok=True)
    return Hardened(student, len(training), left_out, first, second, audits)


def _check(classifier: ImageClassifier, out: Path) -> None:
    if not isinstance(classifier, ImageClassifier):
        raise InputError("harden takes a model of pictures, wrapped as in ImageClassifier(model, size=224)")
    if not any(weight.is_floating_point() for weight in classifier.module.parameters()):
        raise InputError(
            f"{classifier.name} has no torch weights to train: give the model that it was made from"
        )
    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{out} must end in {', '.join(_SUFFIXES)}: it will hold a state dict")
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} already exists, and weights are never replaced; choose another name")


def _stacked(sources: Sequence[Source]) -> tuple[Tensor, Tensor]:
    return torch.stack([source.read() for source in sources]), torch.tensor([s.truth for s in sources])


def _answers(classifier: ImageClassifier, pictures: Tensor) -> Tensor:
    return torch.cat([classifier.classify(chunk / 255).argmax(dim=1) for chunk in pictures.split(64)])


def _check_labels(classifier: ImageClassifier, pictures: Tensor, classes: Tensor, folder: Path) -> None:
    """Fine-tuning forgets a class that it never sees, and learns whatever labels it is given."""
    labels = classifier.labels
    if missing := sorted(set(range(len(labels))) - set(classes.tolist())):
        raise InputError(
            f"{folder} has no picture of {len(missing):,} of the model's {len(labels):,} classes, "
            f"such as {labels[missing[0]]!r}; the model would forget them"
        )
    every = -(-len(classes) // _CHECKED)
    truths, answers = classes[::every], _answers(classifier, pictures[::every])
    advice = "check the folders' names, --labels and the preprocessing"
    if (accuracy := (truths == answers).double().mean()) < 0.5:
        raise InputError(f"{classifier.name} gets only {accuracy:.0%} of {folder} right: {advice}")
    for label in truths.unique().tolist():
        other = int((own := answers[truths == label]).mode().values)
        displaced = (answers[truths == other] != other).double().mean() > 0.5
        if other != label and displaced and len(own) >= 3 and (own == other).double().mean() >= 0.8:
            raise InputError(
                f"{classifier.name} reads the folder {labels[label]!r} as {labels[other]!r}: {advice}"
            )


def _check_not_ruined(
    original: ImageClassifier, student: ImageClassifier, pictures: Tensor, classes: Tensor, audits: Path
) -> None:
    """Each class counts alike, so that a common one cannot hide the loss of the rest."""
    lost = (_answers(original, pictures) == classes).double() - (
        _answers(student, pictures) == classes
    ).double()
    loss = torch.stack([lost[classes == label].mean() for label in classes.unique()]).mean()
    if loss > _MOST_LOSS and lost.sum() > 2 * lost.abs().sum().sqrt():  # more than chance
        raise InputError(
            f"training cost {loss:.0%} of the clean accuracy, so no weights were written: lower --rate, "
            f"or give more pictures of each class. The audits are in {audits}"
        )


def _split(
    auditor: Auditor, folder: Path, held_out: Path | None, left_out: dict[str, str]
) -> tuple[list[Source], list[Source]]:
    """Pictures to train on, and others to audit. A copy or near copy of a picture is never among both."""
    seen: dict[bytes, str] = {}

    def readable(where: Path) -> list[Source]:
        listed, kept = auditor.listed(where), []
        if len(listed.classes) > (most := _MOST_BYTES // torch.Size(auditor.classifier.shape).numel()):
            raise InputError(
                f"{where} holds {len(listed.classes):,} pictures, past this model's limit of {most:,}"
            )
        reasons = listed.left_out
        for source in auditor.sources(listed):
            try:
                pixels = source.read()
            except InputError as error:
                reasons[source.name] = str(error)
                continue
            name = str(where / source.name)
            if (digest := hashlib.sha256(pixels.numpy().data).digest()) in seen:
                reasons[source.name] = f"the same picture as {seen[digest]}"
            else:
                seen[digest] = name
                kept.append(source._replace(read=pixels.detach))
        left_out.update({printable(str(where / name)): printable(reason) for name, reason in reasons.items()})
        return kept

    unseen, training = readable(held_out) if held_out else [], readable(folder)
    if len(training) < _FEWEST_PICTURES:
        raise InputError(f"{folder} has {len(training)} pictures to train on, of {_FEWEST_PICTURES} needed")
    if held_out and not unseen:
        raise InputError(f"{held_out} holds no picture that can be read")
    if not held_out:
        apart = set(chosen([source.name for source in training], [source.truth for source in training]))
        unseen = [source for number, source in enumerate(training) if number in apart]
        training = [source for number, source in enumerate(training) if number not in apart]
    if not unseen:
        raise InputError(f"{folder} has one picture of each class, and none to spare: give --held-out")
    copies = near_copies(*_stacked(training), *_stacked(unseen))
    for number, original in copies.items():
        left_out[str(folder / training[number].name)] = f"a near copy of the held-out {unseen[original].name}"
    return [source for number, source in enumerate(training) if number not in copies], unseen


def _save(student: ImageClassifier, out: Path) -> None:
    state = unadapted(student.module).state_dict()
    state = {
        name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in state.items()
    }
    with refusing(f"cannot write {out}", OSError, RuntimeError):
        if out.suffix.lower() == ".safetensors":
            save_tensors(out, "hardened model", state)
        else:
            with atomic_file(out) as draft, draft.open("wb") as file:
                torch.save(state, file)
