"""The one attack loop, for pictures and sound, whatever the method."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch

from bugfool.attack.harvest import Harvest
from bugfool.attack.iteration import check_finite, make_iteration
from bugfool.attack.method import Method
from bugfool.attack.result import HISTORY_COLUMNS, Result, Status, describe
from bugfool.attack.survival import surviving, views_wanted
from bugfool.attack.task import Task
from bugfool.core.checkpoint import Checkpoint, resumable
from bugfool.core.device import seeded
from bugfool.core.errors import ModelStopped, stopping
from bugfool.core.settings import AttackSettings
from bugfool.core.tuning import captured

Progress = Callable[[int, int], None]  # examples found, passes spent


@dataclass(frozen=True)
class Watch:
    """Who is told of a run's progress, and where its state is kept. Neither changes its result."""

    progress: Progress | None = None
    checkpoint: Checkpoint | None = None


UNWATCHED = Watch()


def run_attack(task: Task, settings: AttackSettings, assemble: Callable[[], Method], watch: Watch) -> Result:
    """Attack until there are enough examples or the budget is spent. Ctrl-C keeps what was found."""
    device = task.classifier.device
    began = time.perf_counter()
    with seeded(settings.seed, device), torch.enable_grad():
        search = _Search(task, assemble(), settings)
        status: Status = "already_target"
        why_stopped = None
        if not task.already_met().any():
            search.notes["seconds"] = time.perf_counter() - began
            try:
                search.run(watch)
                search.measure_survival()
                status = "solved" if search.solved else "unsolved"
            except KeyboardInterrupt:
                status = "interrupted"
            except ModelStopped as error:
                status, why_stopped = "stopped", str(error)

    harvest, notes = search.harvest, search.notes
    examples = harvest.examples()
    record = describe(
        task,
        settings,
        (task.classifier if search.method.scores_only else task.classifier.tuned).precision,
        status=status,
        why_stopped=why_stopped,
        examples=len(harvest.found),
        iterations=notes["iterations"],
        classifier_passes=search.passes,
        seconds=round(notes["seconds"], 3),
        control=examples.untouched.double().mean().item() if harvest.found else None,
        survival=search.survival,
        survival_views=search.survival_views,
        survival_conditions=task.survival_conditions.name,
        found_classes=harvest.class_names(),
        disguise=search.method.facts,
        trained_on=search.method.train_on,
    )
    return Result(record, task.overlay, examples, pd.DataFrame(notes["history"], columns=HISTORY_COLUMNS))


class _Search:
    def __init__(self, task: Task, method: Method, settings: AttackSettings) -> None:
        self.task, self.method = task, method
        self.batch, self.max_passes = settings.batch, settings.max_passes
        self.budget = self.max_passes - min(views_wanted(task, settings.examples), self.max_passes // 20)
        self.survival: float | None = None
        self.survival_views = 0
        self.harvest = Harvest(task, method.perturbation, settings.examples, self.budget)
        iterate = make_iteration(task, method, self.batch)
        self.iterate = (
            captured(iterate, task.classifier.device)
            if not method.scores_only and task.classifier.capturable
            else iterate
        )
        self.notes: dict[str, Any] = {
            "iterations": 0,
            "seconds": 0.0,
            "last_gain": 0,
            "restarts": 0,
            "history": [],
        }

    @property
    def solved(self) -> bool:
        return len(self.harvest.found) == self.harvest.wanted

    @property
    def passes(self) -> int:
        return self.task.meter.passes

    def run(self, watch: Watch) -> None:
        method, device = self.method, self.task.classifier.device
        if not method.scores_only:
            self.task.require_gradient()
        parts = {"perturbation": method.perturbation, "placement": method.placement, "harvest": self.harvest}
        with resumable(
            watch.checkpoint, {**parts, **method.perturbation.optimisers()}, self.notes, device
        ) as save:
            began = time.perf_counter() - self.notes["seconds"]
            while not self.solved and self._can_afford_an_iteration():
                self._round()
                self.notes["seconds"] = time.perf_counter() - began
                if watch.progress:
                    watch.progress(len(self.harvest.found), self.passes)
                save()

    def measure_survival(self) -> None:
        affordable = (self.max_passes - self.passes) // self.task.meter.most_for(1)
        if (views := min(views_wanted(self.task, len(self.harvest.found)), affordable)) > 0:
            self.survival = surviving(self.task, self.harvest.examples(), views).double().mean().item()
            self.survival_views = views

    def _can_afford_an_iteration(self) -> bool:
        """It is of use only if a candidate can be verified after it."""
        return self.harvest.spare - self.harvest.cost >= self.task.meter.most_for(self.batch)

    def _round(self) -> None:
        notes, method = self.notes, self.method
        with self.task.meter.counting(self.batch), stopping(self.task.classifier.name, RuntimeError):
            trials = self.iterate()
        notes["iterations"] += 1
        check_finite(self.task, trials)

        before = len(self.harvest.found)
        method.perturbation.retire(self.harvest.gather(method.perturbation.candidates(trials)))
        measures = torch.stack(
            [-trials.losses.mean(), method.placement.sigma.mean(), trials.hits.float().mean()]
        )
        notes["history"].append((notes["iterations"], *measures.tolist(), len(self.harvest.found)))

        if len(self.harvest.found) > before:
            notes["last_gain"] = notes["iterations"]
        elif notes["iterations"] - notes["last_gain"] >= method.patience:
            notes["last_gain"] = notes["iterations"]
            notes["restarts"] += 1
            method.perturbation.restart()
            method.placement.restart(notes["restarts"])
