"""From promising trials to verified, distinct examples."""

import hashlib
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bugfool.attack.perturbation import Perturbation
from bugfool.attack.step import Trials
from bugfool.attack.task import Task


class Examples(NamedTuple):
    """One row for each example. Patches are as stored: 8-bit RGBA, or 16-bit samples."""

    scenes: Tensor
    patches: Tensor
    poses: Tensor
    confidences: Tensor
    classes: Tensor


class Harvest(nn.Module):
    """Keeps a hit only if it holds as saved, is new, and its untouched draw does not hit too."""

    def __init__(self, task: Task, perturbation: Perturbation, wanted: int) -> None:
        super().__init__()
        self.task, self.wanted = task, wanted
        self.untouched = perturbation.untouched
        self.found: dict[str, tuple[Tensor, ...]] = {}
        self.passes = self.controls = self.control_hits = 0

    def gather(self, trials: Trials) -> Tensor:
        """Verify the hits among `trials`, and return the codes of the draws that are used up."""
        hits = trials.select(trials.hits)
        latest_of_each = {code.numpy().tobytes(): row for row, code in enumerate(hits.codes.cpu())}
        rows = torch.tensor(list(latest_of_each.values()), dtype=torch.long)[: self.wanted - len(self.found)]
        if not len(rows):
            return hits.codes[:0]
        hits = hits.select(rows)
        task, overlay = self.task, self.task.overlay
        scenes, patches, poses = hits.scenes.cpu(), hits.patches.cpu(), hits.poses.cpu()

        logits = task.judge(scenes, patches, poses)
        holds = task.goal.met(logits, scenes)
        self.passes += len(holds)
        if not holds.any():
            return hits.codes[:0]
        confidences, classes = logits.softmax(dim=1).max(dim=1)
        verified = Examples(*(column[holds] for column in (scenes, patches, poses, confidences, classes)))

        plain = overlay.encode(overlay.as_saved(self.untouched(hits.codes[holds]).cpu()))
        needless = task.goal.lead(task.judge(verified.scenes, plain, verified.poses), verified.scenes) > 0
        self.passes += len(plain)
        self.controls += len(plain)
        self.control_hits += int(needless.sum())

        kept = Examples(*(column[~needless] for column in verified))
        for patch, example in zip(kept.patches, zip(*kept, strict=True), strict=True):
            self.found.setdefault(hashlib.sha256(patch.numpy().tobytes()).hexdigest(), example)
        return hits.codes[holds]

    def examples(self) -> Examples:
        if not self.found:
            return Examples(*(torch.zeros(0, dtype=torch.long) for _ in Examples._fields))
        return Examples(*(torch.stack(column) for column in zip(*self.found.values(), strict=True)))

    def class_names(self) -> dict[int, str]:
        indices = sorted({int(example.classes) for example in map(Examples._make, self.found.values())})
        return {index: self.task.classifier.labels[index] for index in indices}

    def get_extra_state(self) -> tuple:
        return self.found, self.passes, self.controls, self.control_hits

    def set_extra_state(self, state: tuple) -> None:
        self.found, self.passes, self.controls, self.control_hits = state
