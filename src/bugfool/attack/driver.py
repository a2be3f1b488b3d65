"""The one driver. It advances independent attacks, which share each pass through the model."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from bugfool.attack.base import Attack, Trials
from bugfool.attack.queries import QueryCounter
from bugfool.attack.task import Task
from bugfool.attack.transformations import EXACT
from bugfool.attack.trend import Trend
from bugfool.attack.verify import Verifier
from bugfool.core.checkpoint import Checkpoint, resumable
from bugfool.core.errors import ModelStopped, stopping
from bugfool.core.settings import AttackSettings
from bugfool.core.tuning import captured
from bugfool.generators.disguises import Disguise

Progress = Callable[[int, int], None]  # examples found, passes spent

_ROWS_OF_224_PX = {"cuda": 64}  # in one pass through the model; a CPU's cache holds fewer


@dataclass(frozen=True)
class Callbacks:
    """Who is told of a run's progress, and where its state is kept. Neither changes its result."""

    progress: Progress | None = None
    checkpoint: Checkpoint | None = None


SILENT = Callbacks()


def rows_at_once(shape: tuple[int, ...], device: torch.device) -> int:
    """A model of sound has far more activations for each value, and counts as one of 224 px."""
    share = 3 * 224**2 / math.prod(shape) if len(shape) > 1 else 1
    return max(1, min(256, int(_ROWS_OF_224_PX.get(device.type, 8) * share)))


class Driver:
    """Attacks each of a task's problems until it has its examples, or its budget is spent.

    Args:
        budget: The passes of each problem, verifying included. By default, `settings.max_passes`.
        give_up: Whether to end a problem early, once its margins cannot reach 0 within the budget.
    """

    def __init__(
        self,
        task: Task,
        kind: type[Attack],
        settings: AttackSettings,
        disguise: Disguise,
        *,
        budget: int | None = None,
        give_up: bool = False,
    ) -> None:
        self.task, self.batch, classifier = task, settings.batch, task.classifier
        self.counter = QueryCounter(
            classifier, task.problems, settings.max_passes if budget is None else budget
        )
        self.verifier = Verifier(task, settings.examples, self.counter)
        self.trend = Trend(task.problems) if give_up else None
        self.abandoned = task.already_adversarial()[: task.problems] & (not task.universal)
        self.notes: dict[str, Any] = {"iterations": 0, "seconds": 0.0, "history": []}
        if kind.white_box:
            task.gradient()
        # Each attack serves the problems from its first on.
        parts = (
            [task]
            if kind.batched or task.problems == 1
            else map(task.subset, torch.arange(task.problems)[:, None])
        )
        self.attacks = {first: kind(part, settings, disguise) for first, part in enumerate(parts)}
        self.span, self.live = task.problems // len(self.attacks), self.attacks

        self.device, self.white_box = self.attacks[0].device, kind.white_box
        self.model = task.tuned() if kind.white_box or kind.may_approximate else classifier
        self.overlay, self.criterion = task.overlay.copy_on(self.device), task.criterion.to(self.device)
        self.chunk = max(self.batch, rows_at_once(classifier.shape, classifier.device))
        # A graph needs the same rows each time, which only a lone problem has.
        capture = (
            kind.white_box and task.problems == 1 and self.device.type == "cuda" and self.model.capturable
        )
        self.iterate = captured(self._iterate, self.device) if capture else self._iterate

    @property
    def active(self) -> Tensor:
        """An iteration is of use only if a candidate can be verified after it."""
        affordable = self.counter.spare >= self.verifier.cost + self.counter.most_for(self.batch)
        return affordable & (self.verifier.counts < self.verifier.wanted) & ~self.abandoned

    @torch.enable_grad()
    def run(self, callbacks: Callbacks = SILENT) -> None:
        attack = self.attacks[0]
        parts = {"driver": self, "attack": attack, **attack.optimisers()}
        with resumable(callbacks.checkpoint, parts, self.notes, self.task.classifier.device) as save_if_due:
            began = time.perf_counter() - self.notes["seconds"]
            while self.live and self.active.any():
                self._step()
                self.notes["seconds"] = time.perf_counter() - began
                if callbacks.progress:
                    callbacks.progress(int(self.verifier.counts.sum()), int(self.counter.spent.sum()))
                save_if_due()

    def _step(self) -> None:
        lone = torch.zeros(self.batch * (self.task.problems == 1), dtype=torch.long)
        with self.counter.charging(lone):
            own_trials = self.iterate()
        trials = _on_host({first: own._replace(patches=own.margins) for first, own in own_trials.items()})
        if not len(lone):
            self.counter.spent += trials.problems.bincount(minlength=self.task.problems)
        if not trials.losses.isfinite().all():  # such trials would pass for those of a robust model
            raise ModelStopped(f"{self.task.classifier.name} gives NaN or infinity on an attacked input")
        if not self.notes["iterations"]:  # every attack starts from base patches
            self.verifier.base_margins.scatter_reduce_(
                0, trials.problems, trials.margins, "amax", include_self=False
            )
        self.notes["iterations"] += 1

        used = self._verify(own_trials)
        if self.trend:
            rows = torch.cat([self.attacks[first].settled(own) for first, own in own_trials.items()]).cpu()
            self.abandoned |= self.trend.hopeless(
                trials.problems[rows], trials.margins[rows], self.counter.spare
            )
        measures = (
            -trials.losses.mean().item(),
            self.attacks[0].sigma,
            (trials.margins > 0).float().mean().item(),
        )
        self.notes["history"].append((self.notes["iterations"], *measures, int(self.verifier.counts.sum())))
        active = self.active.view(-1, self.span)
        self.live = {first: attack for first, attack in self.live.items() if active[first].any()}
        for first, attack in self.live.items():
            attack.advance(own_trials[first], used.get(first, own_trials[first].ids[:0]), active[first])

    def _iterate(self) -> dict[int, Trials]:
        """Propose, evaluate and update. It stays on the device, so that it can be captured."""
        proposals = {first: attack.propose() for first, attack in self.live.items()}
        problems = [
            torch.zeros(len(own.poses), dtype=torch.long, device=self.device)
            if own.problems is None
            else own.problems
            for own in proposals.values()
        ]
        input_ids = torch.cat([first + own for first, own in zip(proposals, problems, strict=True)])
        if self.task.universal:  # both halves of a mirrored pair of places get the same input
            drawn = torch.randint(len(self.overlay.clean), (-(-len(input_ids) // 2),), device=self.device)
            input_ids = drawn.repeat(2)[: len(input_ids)]
        patches = torch.cat([own.patches.detach() for own in proposals.values()])
        poses = self.overlay.poses(torch.cat([own.poses for own in proposals.values()]))
        chunks = zip(*(column.split(self.chunk) for column in (input_ids, patches, poses)), strict=True)
        outcomes = map(torch.cat, zip(*(self._evaluate(*chunk) for chunk in chunks), strict=True))

        trials, sizes = {}, [len(own) for own in problems]
        split = (column.split(sizes) for column in (input_ids, poses, *outcomes))
        for (first, own), *columns in zip(proposals.items(), problems, *split, strict=True):
            own_problems, own_ids, own_poses, saved, margins, losses, gradients = columns
            trials[first] = Trials(own_problems, own_ids, saved, own_poses, own.ids, margins, losses)
            self.live[first].update(own, trials[first], gradients)
        return trials

    def _evaluate(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> tuple[Tensor, ...]:
        """The patches as saved, and their margins, losses and gradients."""
        patches = patches.detach().requires_grad_(self.white_box)
        saved = self.overlay.as_saved(patches)
        # EOT would drown the small differences that a black-box search goes by.
        inputs = (self.task.transformations if self.white_box else EXACT).simulate(
            self.overlay, input_ids, saved, poses
        )
        logits = self.model(inputs) if self.white_box else self.model.classify(inputs)
        losses, gradients = self.attacks[0].loss(self.criterion, logits, input_ids), patches[:, :0]
        if self.white_box:
            with stopping(self.model.name, RuntimeError):
                (gradients,) = torch.autograd.grad(losses.sum(), patches)
        return saved.detach(), self.criterion.margin(logits.detach(), input_ids), losses.detach(), gradients

    def _verify(self, own_trials: dict[int, Trials]) -> dict[int, Tensor]:
        """The ids of each attack that gave an example."""
        offers: dict[int, Trials] = {}
        for first, attack in self.live.items():
            if len((offer := attack.promising(own_trials[first])).ids):
                offer = self.verifier.affordable(offer._replace(problems=offer.problems + first))
                offers |= {first: offer._replace(problems=offer.problems - first)} if len(offer.ids) else {}
        if not offers:
            return {}
        bases = torch.cat(
            [self.attacks[first].base_patches(own.ids).detach().cpu() for first, own in offers.items()]
        )
        works = self.verifier.verify(_on_host(offers), bases).split([len(own.ids) for own in offers.values()])
        return {first: own.ids[rows] for (first, own), rows in zip(offers.items(), works, strict=True)}

    def state_dict(self) -> dict[str, Any]:
        kept = {name: getattr(self.verifier, name) for name in ("found", "counts", "base_margins")}
        return {"spent": self.counter.spent, "verifier": kept}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.counter.spent = state["spent"]
        vars(self.verifier).update(state["verifier"])


def _on_host(own_trials: dict[int, Trials]) -> Trials:
    """All attacks' trials in one, with problems numbered as in the task."""
    shifted = (own._replace(problems=own.problems + first) for first, own in own_trials.items())
    return Trials(*(torch.cat(column).cpu() for column in zip(*shifted, strict=True)))
