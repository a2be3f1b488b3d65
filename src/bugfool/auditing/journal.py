"""An audit in pieces on disk, so that it resumes and its memory does not grow with the folder."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from bugfool.attack.overlay import Overlay
from bugfool.attack.task import Task
from bugfool.auditing.examination import Examination, Preview, Row
from bugfool.auditing.sources import Source
from bugfool.auditing.threats import Threat
from bugfool.core.errors import ModelStopped, refusing
from bugfool.core.provenance import versions
from bugfool.core.weights import load_tensors, save_tensors

_PIECE = "piece of an audit"
_DRIFT = 0.25  # of a probability; more than the jitter of a service


class Journal:
    """Each piece is a file, named by all that decides it. So only the very same work is ever resumed."""

    overlay: Overlay  # any, to write examples with

    def __init__(self, folder: Path, threat: Threat, facts: dict[str, Any]) -> None:
        self.folder, self.pieces, model = folder, list[Path](), threat.classifier
        settings = threat.settings.model_dump(exclude={"sample", "minutes"})
        known = [facts, versions(), model.description(), model.labels, settings]
        self.digest = hashlib.sha256(json.dumps(known, default=str).encode())

    def examine(
        self, threats: Sequence[Threat], inputs: dict[Source, Tensor], preview: Preview | None
    ) -> list[Row]:
        """The rows of these inputs at these rising sizes."""
        began = time.perf_counter()
        stored = torch.stack(list(inputs.values()))
        digest = self.digest.copy()
        task = threats[-1].task(stored)
        self.overlay, disguised = task.overlay, threats[-1].disguised(task)
        digest.update(json.dumps([*(t.name for t in threats), *(source[:2] for source in inputs)]).encode())
        digest.update(stored.numpy().tobytes())
        self.pieces.append(path := self.folder / f"{digest.hexdigest()[:32]}.safetensors")
        # A function has no weights to tell that it changed, but its answers do.
        answers = torch.cat([task.clean_logits, task.classifier.classify(task.overlay.decode(disguised))])
        if path.exists() and _same((kept := load_tensors(path, _PIECE))[0]["answers"], answers):
            return kept[1]["rows"]

        examination = Examination(threats, task, torch.tensor([source.truth for source in inputs]))
        examination.run(preview)
        _check_still_answers(task)
        names = [
            {"file": s.name, "checksum": hashlib.sha256(x.numpy().data).hexdigest()[:16]}
            for s, x in zip(inputs, stored, strict=True)
        ]
        rows = [row | name for size in examination.rows for row, name in zip(size, names, strict=True)]
        with refusing(f"cannot write {self.folder}", OSError):
            tensors = {"answers": answers, **examination.examples}
            save_tensors(path, _PIECE, tensors, rows=rows, seconds=time.perf_counter() - began)
        return rows

    def unpack(self, folder: Path) -> tuple[pd.DataFrame, float]:
        """Write the examples, and return all rows and the seconds that they took."""
        rows, seconds, files = list[Row](), 0.0, dict[tuple[Path, str], str]()
        for path in self.pieces:
            examples, piece = load_tensors(path, _PIECE)
            rows, seconds = rows + piece["rows"], seconds + piece["seconds"]
            naming = [(row, key) for row in piece["rows"] for key in row if key.endswith("example")]
            for row, column in naming:
                if (key := (path, row[column])) not in files:
                    files[key] = f"examples/{len(files):06}{self.overlay.suffix}"
                    self.overlay.write(folder / files[key], examples[row[column]])
                row[column] = files[key]
        return pd.DataFrame(rows), seconds


def _same(earlier: Tensor, logits: Tensor) -> bool:
    spread = float((logits - logits.mean(dim=1, keepdim=True)).nan_to_num(0, 0, 0).abs().mean())
    return earlier.shape == logits.shape and torch.allclose(earlier, logits, 1e-4, 1e-3 * spread)


def _check_still_answers(task: Task) -> None:
    """A service that has run out of quota may go on with one stock answer, which no attack can change."""
    model = task.classifier
    pairs = [(task.clean_logits, model.classify(task.overlay.decode(task.overlay.clean)))]
    if not model.has_gradient:  # it may have stopped before it saw these inputs
        pairs.append((model.reader.probe_logits, getattr(model, "inner", model).classify(model.reader.probe)))
    before, now = (torch.cat(each) * task.criterion.gain for each in zip(*pairs, strict=True))
    if ((before.softmax(dim=1) - now.softmax(dim=1)).abs().amax(dim=1) > _DRIFT).any():
        raise ModelStopped(f"{model.name} no longer gives the answers that it gave before")
