"""A model fine-tuned against moths, with an audit before and after."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from bugfool.api.audit_run import AuditProgress, Source
from bugfool.api.auditing import AuditOptions, Auditor
from bugfool.api.inputs import PathLike, Size
from bugfool.api.saving import check_apart, claimed
from bugfool.auditing.hardening import hardened
from bugfool.auditing.record import Audit
from bugfool.classifiers.adapters import unadapted
from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.snapshot import digest_of
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import seeded
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file
from bugfool.core.settings import ConditionsName, HardeningSettings
from bugfool.core.weights import save_tensors

_SUFFIXES = (".safetensors", ".pt", ".pth")
_MOST_BYTES = 4 * 2**30
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 200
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
        pictures, classes = (
            torch.stack([s.read() for s in training]),
            torch.tensor([s.truth for s in training]),
        )

        run = digest_of(classifier.module)
        for part in (pictures.numpy().data, classes.numpy().data, settings.model_dump_json().encode()):
            run.update(part)
        checkpoint = Checkpoint(audits / f".{run.hexdigest()[:12]}.resume")
        first = auditor.run(unseen, {}, before)
        with refusing(f"cannot write {checkpoint.path}", OSError):
            student, _ = hardened(
                classifier, pictures, classes, auditor.disguise.source, settings, checkpoint
            )
        second = Auditor(student, options).run(unseen, {}, after)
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


def _split(
    auditor: Auditor, folder: Path, held_out: Path | None, left_out: dict[str, str]
) -> tuple[list[Source], list[Source]]:
    """Pictures to train on, and others to audit. A copy of a picture is never among both."""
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
        left_out.update({str(where / name): reason for name, reason in reasons.items()})
        return kept

    unseen, training = readable(held_out) if held_out else [], readable(folder)
    if len(training) < _FEWEST_PICTURES:
        raise InputError(f"{folder} has {len(training)} pictures to train on, of {_FEWEST_PICTURES} needed")
    if held_out and not unseen:
        raise InputError(f"{held_out} holds no picture that can be read")
    if held_out:
        return training, unseen
    with seeded(auditor.settings.seed):
        order = torch.randperm(len(training)).tolist()
    count = min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(order)))
    return [training[n] for n in order[count:]], [training[n] for n in sorted(order[:count])]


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
