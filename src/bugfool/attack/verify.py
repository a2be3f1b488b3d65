"""From promising trials to distinct examples that work as saved, and how well those survive."""

import hashlib
from typing import NamedTuple

import torch
from torch import Tensor

from bugfool.attack.base import Trials
from bugfool.attack.queries import QueryCounter
from bugfool.attack.task import Task

_HITS, _SAMPLES = 8, 10
_HOPELESS = -2.0  # the margin of a base patch, below which the next ones are not worth a pass
_RECHECK_EVERY = 10  # examples


class Examples(NamedTuple):
    """One row for each example. Patches are as stored: 8-bit RGBA, or 16-bit samples."""

    input_ids: Tensor
    patches: Tensor
    poses: Tensor
    confidences: Tensor
    classes: Tensor
    untouched: Tensor  # true where the base patch worked with no optimisation


class Verifier:
    """Keeps up to `wanted` examples for each problem. Where the base patch works too, it keeps that."""

    def __init__(self, task: Task, wanted: int, counter: QueryCounter) -> None:
        self.task, self.wanted, self.counter = task, wanted, counter
        self.found: list[dict[str, tuple[Tensor, ...]]] = [{} for _ in range(task.problems)]
        self.counts = torch.zeros(task.problems, dtype=torch.long)
        self.base_margins = torch.zeros(task.problems)  # the latest that is known of each problem
        # Of one candidate: as saved, then under EOT and from its photo.
        self.cost = counter.most_for(1) * (1 if task.transformations.is_exact else _SAMPLES + 2)

    def affordable(self, trials: Trials) -> Trials:
        """The latest trial of each base patch, as far as examples are wanted and the budget pays."""
        room = torch.minimum(self.wanted - self.counts, self.counter.spare // self.cost).tolist()
        problems, rows = trials.problems.tolist(), []
        for row in {id_.numpy().tobytes(): row for row, id_ in enumerate(trials.ids.cpu())}.values():
            room[problems[row]] -= 1
            rows += [row] * (room[problems[row]] >= 0)
        return trials.select(torch.tensor(rows, dtype=torch.long))

    def verify(self, trials: Trials, base_patches: Tensor) -> Tensor:
        """Keep those that work, and say which they are. All is on the CPU."""
        overlay, problems = self.task.overlay, trials.problems
        changed, plain = (overlay.encode(overlay.as_saved(each)) for each in (trials.patches, base_patches))
        examples, works, _ = self._check(trials, changed)
        examples.untouched.copy_((changed == plain).flatten(1).all(dim=1))

        plausible = (self.base_margins > _HOPELESS) | (self.counts % _RECHECK_EVERY == _RECHECK_EVERY - 1)
        paid = self.counter.spare >= self.cost * problems.bincount(minlength=len(self.counts))
        if len(rows := (works & ~examples.untouched & (plausible & paid)[problems]).nonzero()[:, 0]):
            baselines, suffice, self.base_margins[problems[rows]] = self._check(
                trials.select(rows), plain[rows]
            )
            for column, baseline in zip(examples, baselines, strict=True):
                column[rows[suffice]] = baseline[suffice]
        for row in works.nonzero()[:, 0].tolist():
            own, digest = (
                self.found[problems[row]],
                hashlib.sha256(examples.patches[row].contiguous().numpy().data),
            )
            own.setdefault(digest.hexdigest(), tuple(column[row].clone() for column in examples))
            self.counts[problems[row]] = len(own)
        return works

    def examples(self) -> Examples:
        if not (rows := [row for own in self.found for row in own.values()]):
            return Examples(*(torch.zeros(0, dtype=torch.long) for _ in Examples._fields))
        return Examples(*(torch.stack(column) for column in zip(*rows, strict=True)))

    def _check(self, trials: Trials, patches: Tensor) -> tuple[Examples, Tensor, Tensor]:
        """Stored patches as untouched examples, whether each works, and its margin as saved."""
        task, (problems, input_ids, _, poses, *_) = self.task, trials
        with self.counter.charging(problems):
            logits = task.logits_as_saved(input_ids, patches, poses)
        works = task.criterion.is_adversarial(logits, input_ids)
        if not task.transformations.is_exact:
            works &= self._survive(trials, patches, works)
        for row in works.nonzero()[:, 0].tolist():
            input_id = input_ids[row : row + 1]
            for stored in task.transformations.delivered(
                task.overlay, int(input_id), patches[row], poses[row]
            ):
                with self.counter.charging(problems[row : row + 1]):
                    scores = task.classifier.classify(
                        task.overlay.as_saved(task.overlay.decode(stored[None]))
                    )
                works[row] &= task.criterion.is_adversarial(scores, input_id)[0]
        confidences, classes = logits.softmax(dim=1).max(dim=1)
        examples = Examples(
            input_ids.clone(), patches, poses.clone(), confidences, classes, torch.ones_like(works)
        )
        return examples, works, task.criterion.margin(logits, input_ids)

    def _survive(self, trials: Trials, patches: Tensor, tested: Tensor) -> Tensor:
        """In 8 of 10 EOT samples, which are taken only until that is decided."""
        task, (hits, misses) = self.task, torch.zeros(2, len(tested), dtype=torch.long)
        while (needed := tested * torch.minimum(_HITS - hits, 1 + _SAMPLES - _HITS - misses)).any():
            rows = torch.arange(len(tested)).repeat_interleave(needed)
            input_ids = trials.input_ids[rows]
            with self.counter.charging(trials.problems[rows]):
                logits = task.logits_as_saved(
                    input_ids, patches[rows], trials.poses[rows], task.transformations
                )
            survived = task.criterion.is_adversarial(logits, input_ids)
            hits.index_add_(0, rows, survived.long())
            misses.index_add_(0, rows, (~survived).long())
        return hits >= _HITS


def surviving(task: Task, examples: Examples, samples: int) -> Tensor:
    """Whether each of some fresh EOT samples is adversarial. They are spread evenly over the examples."""
    rows = torch.arange(samples) * len(examples.input_ids) // samples
    input_ids, patches, poses, *_ = (column[rows] for column in examples)
    logits = task.logits_as_saved(input_ids, patches, poses, task.survival_transformations)
    return task.criterion.is_adversarial(logits, input_ids)
