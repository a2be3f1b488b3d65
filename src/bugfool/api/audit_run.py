"""An audit in pieces, so that it resumes and its memory does not grow with the folder."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bugfool.api.saving import Output
from bugfool.attack.overlay import Overlay
from bugfool.attack.task import Task
from bugfool.auditing.examination import examine, inputs_at_once
from bugfool.auditing.record import AUDIT, COLUMNS, Audit, SizeRecord
from bugfool.auditing.threats import Threat
from bugfool.core.errors import InputError, ModelStopped, refusing
from bugfool.core.files import printable, sha256, visible_files, write_json
from bugfool.core.provenance import hardware, versions
from bugfool.core.tables import write_table
from bugfool.core.weights import load_tensors, save_tensors

AuditProgress = Callable[[int, int], None]  # inputs done, of all

_PIECE = "piece of an audit"
_DRIFT = 0.25  # of a probability; more than the jitter of a service
_BATCHES_IN_A_PIECE = 4  # its last few inputs cannot fill a batch


class Source(NamedTuple):
    name: str
    truth: int
    read: Callable[[], Tensor]  # the stored input


def run_audit(
    threats: Sequence[Threat],
    sources: Sequence[Source],
    left_out: dict[str, str],
    facts: dict[str, Any],
    output: Output,
    progress: AuditProgress | None,
    unreadable: int = 0,
) -> Audit:
    """`unreadable` counts the inputs among `left_out`."""
    from bugfool.figures.audit_report import write_audit_report  # seaborn takes a second to import

    journal, left_out = _Journal(output.folder / ".resume", threats, facts), dict(left_out)
    first, classifier = threats[0], threats[0].classifier
    at_once, truths = _BATCHES_IN_A_PIECE * inputs_at_once(classifier), list[int]()
    for start in range(0, len(sources), at_once):
        if progress:
            progress(start, len(sources))
        inputs = {}
        for source in sources[start : start + at_once]:
            try:
                if source.truth == first.settings.target:
                    left_out[source.name] = "it is of the target's own class"
                else:
                    inputs[source] = source.read()
            except InputError as error:
                unreadable += 1
                left_out[source.name] = printable(str(error))
        for threat in threats if inputs else ():
            journal.examine(threat, inputs)
        truths += [source.truth for source in inputs]
    if not truths:
        raise InputError(f"no {first.NOUN} is left to audit: {sources[0].name}: {left_out[sources[0].name]}")

    with output.draft() as draft:
        table, seconds = journal.unpack(draft)
        record = Audit(
            kind=first.NOUN,
            inputs=len(truths),
            classes_tested=len(set(truths)),
            classes=len(classifier.labels),
            sizes=[SizeRecord.of(threat, table) for threat in threats],
            untouched_trials=first.UNTOUCHED_TRIALS,
            target=None if first.settings.target is None else classifier.labels[first.settings.target],
            left_out=left_out,
            seconds=round(seconds, 1),
            model=classifier.description(),
            settings=first.settings.model_dump(),
            versions=versions(),
            hardware=hardware(classifier.device),
            **facts,
        )
        record.inconclusive = record.doubts(unreadable, classifier.has_gradient)
        write_table(draft / "pictures.csv", table.astype({"trials": "Int64"}).astype(object))
        write_audit_report(draft, record, table)
        record.files = {file.relative_to(draft).as_posix(): sha256(file) for file in visible_files(draft)}
        write_json(draft / AUDIT, record.model_dump())
    shutil.rmtree(journal.folder)
    return record


class _Journal:
    """Each piece is a file, named by all that decides it. So only the very same work is ever resumed."""

    def __init__(self, folder: Path, threats: Sequence[Threat], facts: dict[str, Any]) -> None:
        self.folder, self.classifier = folder, threats[0].classifier
        self.pieces: list[tuple[Path, Overlay]] = []
        known = [facts, versions(), self.classifier.description(), self.classifier.labels]
        known += [self.classifier.checksum(), threats[0].settings.model_dump()]
        self.digest = hashlib.sha256(json.dumps(known, default=str).encode())

    def examine(self, threat: Threat, inputs: dict[Source, Tensor]) -> None:
        began, stored = time.perf_counter(), torch.stack(list(inputs.values()))
        task = threat.task(stored)
        digest = self.digest.copy()
        digest.update(json.dumps([threat.name, *((s.name, s.truth) for s in inputs)]).encode())
        disguised = threat.disguised(task)
        digest.update(stored.numpy().tobytes() + disguised.numpy().tobytes())
        path = self.folder / f"{digest.hexdigest()[:32]}.safetensors"
        self.pieces.append((path, task.overlay.only(0).copy_on(torch.device("meta"))))
        # A function has no weights to tell that it changed, but its answers do.
        answers = torch.cat([task.clean_logits, task.classifier.classify(task.overlay.decode(disguised))])
        if path.exists() and _same(load_tensors(path, _PIECE)[0]["answers"], answers):
            return
        rows, attacked = examine(threat, task, torch.tensor([source.truth for source in inputs]))
        _check_still_answers(task)
        with refusing(f"cannot write {self.folder}", OSError):
            save_tensors(
                path,
                _PIECE,
                {"answers": answers, **{str(scene): example.clone() for scene, example in attacked.items()}},
                rows=[{"file": source.name, **row} for source, row in zip(inputs, rows, strict=True)],
                seconds=time.perf_counter() - began,
            )

    def unpack(self, folder: Path) -> tuple[pd.DataFrame, float]:
        """Write the examples, and return all rows and the seconds that they took."""
        rows, seconds = list[dict](), 0.0
        for path, overlay in self.pieces:
            examples, piece = load_tensors(path, _PIECE)
            seconds += piece["seconds"]
            for scene, row in enumerate(piece["rows"]):
                if str(scene) in examples:
                    row["example"] = f"examples/{len(rows):06}{overlay.suffix}"
                    overlay.write(folder / row["example"], examples[str(scene)])
                rows.append(row)
        table = pd.DataFrame(rows)
        return table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)]), seconds


def _same(earlier: Tensor, logits: Tensor) -> bool:
    spread = float((logits - logits.mean(dim=1, keepdim=True)).nan_to_num(0, 0, 0).abs().mean())
    return earlier.shape == logits.shape and torch.allclose(earlier, logits, 1e-4, 1e-3 * spread)


def _check_still_answers(task: Task) -> None:
    """A service that has run out of quota may go on with one stock answer, which no attack can change."""
    model = task.classifier
    pairs = [(task.clean_logits, model.classify(task.overlay.decode(task.overlay.scenes)))]
    if not model.has_gradient:  # it may have stopped before it saw these inputs
        pairs.append((model.reader.probe_logits, getattr(model, "inner", model).classify(model.reader.probe)))
    before, now = (torch.cat(each) * task.goal.gain for each in zip(*pairs, strict=True))
    if ((before.softmax(dim=1) - now.softmax(dim=1)).abs().amax(dim=1) > _DRIFT).any():
        raise ModelStopped(f"{model.name} no longer gives the answers that it gave before")
