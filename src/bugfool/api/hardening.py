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

from bugfool.api.auditing import AuditOptions, Auditor
from bugfool.api.inputs import PathLike, Size
from bugfool.api.labelled import Data, labelled_sources
from bugfool.attack.task import NoGradient
from bugfool.auditing.comparison import write_comparison
from bugfool.auditing.record import Audit
from bugfool.auditing.run import AuditProgress
from bugfool.auditing.sources import Source, Sources
from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.checkpoints import unadapted
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file, printable
from bugfool.core.names import ConditionsName
from bugfool.core.settings import HardeningSettings
from bugfool.core.weights import save_tensors
from bugfool.hardening.checks import check_labels, check_not_ruined
from bugfool.hardening.held_out import chosen, near_copies
from bugfool.hardening.training import hardened
from bugfool.output.folder import check_apart, claimed

_SUFFIXES = (".safetensors", ".pt", ".pth")
_MOST_BYTES = 4 * 2**30
_FEWEST_PICTURES = 10


@dataclass(frozen=True)
class Hardened:
    classifier: ImageClassifier
    trained_on: int
    left_out: dict[str, str]
    before: Audit
    after: Audit
    audits: Path  # holds before/, after/ and comparison.html


def harden(
    classifier: ImageClassifier,
    folder: Data,
    out: PathLike,
    *,
    size: Size = "30%",
    held_out: Data | None = None,
    steps: int | None = None,
    rate: float | None = None,
    conditions: ConditionsName | None = None,
    max_passes: int | None = None,
    seed: int = 0,
    judge: bool = True,
    progress: AuditProgress | None = None,
) -> Hardened:
    """Fine-tune a copy of a model against moths, and audit it before and after. An interrupted call resumes.

    Args:
        classifier: A torch model of pictures, wrapped. All of its weights are trained, frozen ones too.
        folder: Pictures of every class: a folder with a subfolder for each, or a Dataset of (picture, label).
        out: A new .safetensors, .pt or .pth file for the state dict. The audits go beside it.
        size: Of the moths, in pixels or as a share like "30%".
        held_out: Other pictures, to audit. By default, the last fifth of each class.
        steps: Of training, with 32 pictures each.
        rate: The learning rate, as a share of each tensor's own root mean square.
        conditions, max_passes, seed, judge, progress: As for `audit`.
    """
    out = Path(out)
    audits = out.with_name(f"{out.name}.audits")
    _check(classifier, out)
    for data in (folder, held_out):
        if isinstance(data, str | Path):
            check_apart(Path(data), audits)
    options = AuditOptions(
        sizes=[size], conditions=conditions, max_passes=max_passes, seed=seed, judge=judge, progress=progress
    )
    with ExitStack() as claims:
        before, after = (claims.enter_context(claimed(audits / name, True)) for name in ("before", "after"))
        auditor = Auditor(classifier, options)
        side = auditor.threats[0].amount
        stated: dict[str, Any] = {"size": side, "steps": steps, "rate": rate, "seed": seed}
        with refusing("bad setting", ValidationError):
            settings = HardeningSettings(**{key: value for key, value in stated.items() if value is not None})
        origin, training, unseen = _split(classifier, folder, held_out)
        pictures, classes = _stacked(training)
        check_labels(classifier, pictures, classes, origin)
        try:
            auditor.threats[0].task(pictures[:1]).gradient()
        except NoGradient as error:
            raise InputError(f"{error.reason}, so no moth can be made to train it on") from error

        known = [classifier.checksum(), classifier.description(), auditor.disguise.checksum]
        run = hashlib.sha256(json.dumps([*known, settings.model_dump()], default=str).encode())
        run.update(pictures.numpy().data)
        run.update(classes.numpy().data)
        checkpoint = Checkpoint(audits / f".{run.hexdigest()[:12]}.resume")
        first = auditor.run(unseen, before)
        with refusing(f"cannot write {checkpoint.path}", OSError):
            moths = auditor.disguise.source
            student, _ = hardened(classifier, pictures, classes, moths, settings, checkpoint)
        second = Auditor(student, options).run(unseen, after)
        write_comparison([before.folder, after.folder], audits / "comparison.html")
        check_not_ruined(classifier, student, *_stacked(unseen.items), audits)
        _check(classifier, out)  # anew: training may have taken hours
        _save(student, out)
        checkpoint.path.unlink(missing_ok=True)
    return Hardened(student, len(training), unseen.left_out, first, second, audits)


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


def _split(
    classifier: ImageClassifier, data: Data, held_out: Data | None
) -> tuple[str, list[Source], Sources]:
    """The data's name, pictures to train on, and others to audit. No copy or near copy is among both."""
    seen, left_out = dict[bytes, str](), dict[str, str]()

    def readable(given: Data) -> tuple[str, list[Source]]:
        sources, kept = labelled_sources(given, classifier), []
        origin, reasons = sources.origin, sources.left_out
        count, most = len(sources.items), _MOST_BYTES // torch.Size(classifier.shape).numel()
        if count > most:
            raise InputError(f"{origin} holds {count:,} pictures, past this model's limit of {most:,}")
        for source in sources.items:
            try:
                pixels = source.read()
            except InputError as error:
                reasons[source.name] = printable(str(error))
                continue
            if (digest := hashlib.sha256(pixels.numpy().data).digest()) in seen:
                reasons[source.name] = f"the same picture as {seen[digest]}"
            else:
                seen[digest] = f"{origin}/{source.name}"
                kept.append(source._replace(read=pixels.detach))
        left_out.update({f"{origin}/{name}": reason for name, reason in reasons.items()})
        return origin, kept

    audited, unseen = ("", []) if held_out is None else readable(held_out)
    origin, training = readable(data)
    if len(training) < _FEWEST_PICTURES:
        raise InputError(f"{origin} has {len(training)} pictures to train on, of {_FEWEST_PICTURES} needed")
    if held_out is None:
        apart = set(chosen([source.name for source in training], [source.truth for source in training]))
        unseen = [source for number, source in enumerate(training) if number in apart]
        training = [source for number, source in enumerate(training) if number not in apart]
    if not unseen:
        raise InputError(
            f"{audited or origin} has no picture to audit: give a --held-out folder of readable ones"
        )
    copies = near_copies(*_stacked(training), *_stacked(unseen))
    for number, original in copies.items():
        left_out[f"{origin}/{training[number].name}"] = f"a near copy of the held-out {unseen[original].name}"
    training = [source for number, source in enumerate(training) if number not in copies]
    return origin, training, Sources(audited or origin, unseen, left_out)


def _save(student: ImageClassifier, out: Path) -> None:
    weights = unadapted(student.module).state_dict().items()
    state = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in weights}
    with refusing(f"cannot write {out}", OSError, RuntimeError):
        if out.suffix.lower() == ".safetensors":
            save_tensors(out, "hardened model", state)
        else:
            with atomic_file(out) as draft, draft.open("wb") as file:
                torch.save(state, file)
