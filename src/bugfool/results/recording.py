"""An attack on one problem, from its task to its Result."""

import time

import pandas as pd
import torch

from bugfool.attack.base import Attack
from bugfool.attack.driver import SILENT, Callbacks, Driver
from bugfool.attack.task import Task
from bugfool.attack.verify import surviving
from bugfool.core.device import seeded
from bugfool.core.errors import ModelStopped
from bugfool.core.provenance import hardware, versions
from bugfool.core.settings import AttackSettings
from bugfool.generators.disguises import Disguise
from bugfool.results.record import HISTORY_COLUMNS, Prediction, Record, Result, Status


def run_attack(
    task: Task,
    kind: type[Attack],
    settings: AttackSettings,
    disguise: Disguise,
    callbacks: Callbacks = SILENT,
) -> Result:
    """Attack until there are enough examples or the budget is spent. Ctrl-C keeps what was found."""
    classifier, began = task.classifier, time.perf_counter()
    status: Status = "already_target"
    why_stopped, survival, samples = None, None, 0
    with seeded(settings.seed, classifier.device):
        reserved = min(_survival_samples(task, settings.examples), settings.max_passes // 20)
        driver = Driver(task, kind, settings, disguise, budget=settings.max_passes - reserved)
        counter, notes = driver.counter, driver.notes
        counter.spent += classifier.passes - task.first_pass
        if not task.already_adversarial().any():
            notes["seconds"] = time.perf_counter() - began
            try:
                driver.run(callbacks)
                found = int(driver.verifier.counts)
                affordable = (settings.max_passes - int(counter.spent)) // counter.most_for(1)
                if (wanted := min(_survival_samples(task, found), affordable)) > 0:
                    with counter.charging(torch.zeros(wanted)):
                        survived = surviving(task, driver.verifier.examples(), wanted)
                    survival, samples = survived.double().mean().item(), wanted
                status = "solved" if found == settings.examples else "unsolved"
            except KeyboardInterrupt:
                status = "interrupted"
            except ModelStopped as error:
                status, why_stopped = "stopped", str(error)

    def named(index: int | None) -> Prediction | None:
        return None if index is None else Prediction(index=index, label=classifier.labels[index])

    examples = driver.verifier.examples()
    precision = str(driver.model.precision).removeprefix("torch.")
    record = Record(
        status=status,
        why_stopped=why_stopped,
        examples=len(examples.patches),
        iterations=notes["iterations"],
        classifier_passes=int(counter.spent),
        seconds=round(notes["seconds"], 3),
        control=examples.untouched.double().mean().item() if len(examples.patches) else None,
        survival=survival,
        survival_views=samples,
        survival_conditions=task.survival_transformations.name,
        trained_on=getattr(settings, "train_on", False) and getattr(settings, "placement", "") == "random",
        target=named(int(task.criterion.classes[0]) if task.criterion.targeted else None),
        label=named(task.label),
        clean=[Prediction.top(logits, classifier.labels) for logits in task.clean_logits],
        found_classes={index: classifier.labels[index] for index in examples.classes.unique().tolist()},
        patch_size=task.overlay.size,
        model=classifier.description(),
        disguise=driver.attacks[0].facts,
        settings=settings.model_dump(),
        versions=versions(),
        hardware=hardware(classifier.device) | {"training_precision": precision},
    )
    return Result(record, task.overlay, examples, pd.DataFrame(notes["history"], columns=HISTORY_COLUMNS))


def _survival_samples(task: Task, examples: int) -> int:
    """Exact examples were not made to survive, and a rough figure will do for them."""
    return min(10 * examples, 20 if task.transformations.is_exact else 50)
