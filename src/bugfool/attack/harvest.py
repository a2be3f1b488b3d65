"""From promising trials to verified, distinct examples."""

import hashlib
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bugfool.attack.perturbation import Perturbation, Trials
from bugfool.attack.task import Task

_HITS, _VIEWS = 8, 10


class Examples(NamedTuple):
    """One row for each example. Patches are as stored: 8-bit RGBA, or 16-bit samples."""

    scenes: Tensor
    patches: Tensor
    poses: Tensor
    confidences: Tensor
    classes: Tensor
    untouched: Tensor  # true where the draw met the goal with no change at all


class Harvest(nn.Module):
    """Keeps a candidate that holds and is new. Where its untouched draw holds too, it keeps that."""

    def __init__(self, task: Task, perturbation: Perturbation, wanted: int, budget: int) -> None:
        super().__init__()
        self.task, self.wanted, self.budget = task, wanted, budget
        self.untouched = perturbation.untouched
        self.found: dict[str, tuple[Tensor, ...]] = {}
        one_pass = task.meter.most_for(1)
        self.cost_of_views = 0 if task.conditions.is_exact else (_VIEWS + 1) * one_pass  # with its photo
        self.cost = 2 * one_pass + self.cost_of_views  # of a candidate, and its untouched draw as saved

    @property
    def spare(self) -> int:
        return self.budget - self.task.meter.passes

    def gather(self, candidates: Trials) -> Tensor:
        """Verify as many as the budget pays for, and return the codes of the draws that are used up."""
        latest_of_each = {code.numpy().tobytes(): row for row, code in enumerate(candidates.codes.cpu())}
        most = min(self.wanted - len(self.found), self.spare // self.cost)
        if not (rows := list(latest_of_each.values())[:most]):
            return candidates.codes[:0]
        scenes, patches, poses, codes, *_ = candidates.select(torch.tensor(rows))
        scenes, poses = scenes.cpu(), poses.cpu()
        changed, plain = (
            self.task.overlay.encode(self.task.overlay.as_saved(each.cpu()))
            for each in (patches, self.untouched(codes))
        )
        examples, holds = self._verify(scenes, changed, poses)
        examples.untouched.copy_((changed == plain).flatten(1).all(dim=1))
        if len(doubtful := (holds & ~examples.untouched).nonzero()[:, 0]):
            controls, suffices = self._verify(scenes[doubtful], plain[doubtful], poses[doubtful])
            for column, control in zip(examples, controls, strict=True):
                column[doubtful[suffices]] = control[suffices]
        for row in holds.nonzero()[:, 0]:
            self._keep(examples, int(row))
        return codes[holds]

    def _verify(self, scenes: Tensor, patches: Tensor, poses: Tensor) -> tuple[Examples, Tensor]:
        """Stored patches as untouched examples, and whether each holds."""
        task = self.task
        logits = task.logits_as_saved(scenes, patches, poses)
        holds = task.goal.met(logits, scenes)
        for row in () if task.conditions.is_exact else holds.nonzero()[:, 0]:
            example = scenes[row], patches[row], poses[row]
            affordable = self.spare >= self.cost_of_views
            holds[row] = affordable and self._holds_in_views(*example) and task.holds_as_delivered(*example)
        confidences, classes = logits.softmax(dim=1).max(dim=1)
        return Examples(scenes, patches, poses, confidences, classes, torch.ones_like(holds)), holds

    def _holds_in_views(self, scene: Tensor, patch: Tensor, pose: Tensor) -> bool:
        """In 8 of 10. Views are taken only until that is decided."""
        hits = misses = 0
        while (count := min(_HITS - hits, 1 + _VIEWS - _HITS - misses)) > 0:
            scenes, patches, poses = (part.expand(count, *part.shape) for part in (scene, patch, pose))
            logits = self.task.logits_as_saved(scenes, patches, poses, self.task.conditions)
            met = int(self.task.goal.met(logits, scenes).sum())
            hits, misses = hits + met, misses + count - met
        return hits >= _HITS

    def _keep(self, candidates: Examples, row: int) -> None:
        digest = hashlib.sha256(candidates.patches[row].numpy().tobytes()).hexdigest()
        self.found.setdefault(digest, tuple(column[row].clone() for column in candidates))

    def examples(self) -> Examples:
        if not self.found:
            return Examples(*(torch.zeros(0, dtype=torch.long) for _ in Examples._fields))
        return Examples(*(torch.stack(column) for column in zip(*self.found.values(), strict=True)))

    def class_names(self) -> dict[int, str]:
        indices = sorted({int(example.classes) for example in map(Examples._make, self.found.values())})
        return {index: self.task.classifier.labels[index] for index in indices}

    def get_extra_state(self) -> tuple:
        return self.found, self.task.meter.passes

    def set_extra_state(self, state: tuple) -> None:
        self.found, self.task.meter.passes = state
