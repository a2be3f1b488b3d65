"""Every attack of an audit, on some labelled inputs at one size."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from bugfool.attack.harvest import Examples
from bugfool.attack.method import Method
from bugfool.attack.survival import surviving
from bugfool.attack.sweep import Found, sweep
from bugfool.attack.task import NoGradient, Task
from bugfool.auditing.threats import Threat
from bugfool.classifiers.base import Classifier
from bugfool.core.device import seeded
from bugfool.defences.defended import Defended
from bugfool.methods.search import Search

Row = dict[str, Any]  # of pictures.csv, which docs/audit.md describes

SURVIVAL_VIEWS = 2  # for each example
_VALUES_AT_ONCE = {"cuda": 32 * 3 * 224**2}
_USUAL_VALUES = 8 * 3 * 224**2
_MOST_AT_ONCE = 32


def inputs_at_once(classifier: Classifier) -> int:
    """A model of sound has far more activations for each value, and gets as many as one of 224 px."""
    values = math.prod(classifier.shape) if len(classifier.shape) > 1 else 3 * 224**2
    return max(1, min(_MOST_AT_ONCE, _VALUES_AT_ONCE.get(classifier.device.type, _USUAL_VALUES) // values))


def examine(threat: Threat, task: Task, truths: Tensor) -> tuple[list[Row], dict[int, Tensor]]:
    """A row for each input of the threat's task, and the attacked input of each that was fooled."""
    with seeded(threat.settings.seed, threat.classifier.device), torch.enable_grad():
        rows = _clean_rows(threat, task, truths)
        found = _attack(threat, task, rows)
        if not found:
            return rows, {}
        examples = Examples(*map(torch.cat, zip(*(each.example for each in found.values()), strict=True)))
        survived = surviving(task, examples, SURVIVAL_VIEWS * len(found)).view(len(found), -1)
    natural = threat.judge(examples.patches).tolist() if threat.judge else [None] * len(found)
    for number, scene in enumerate(found):
        rows[scene] |= {
            "read_as": task.classifier.labels[int(examples.classes[number])],
            "natural": natural[number],
            "survival": survived[number].double().mean().item(),
            **dict(zip(task.overlay.pose_names, examples.poses[number].tolist(), strict=True)),
        }
    return rows, dict(zip(found, task.overlay.render(*examples[:3]), strict=True))


def _clean_rows(threat: Threat, task: Task, truths: Tensor) -> list[Row]:
    classifier, answers = task.classifier, task.clean_logits.argmax(dim=1)
    rows: list[Row] = [
        {
            "class": classifier.labels[truth],
            "size": threat.name,
            "clean": classifier.labels[answer],
            "outcome": "not fooled" if answer == truth else "wrong when clean",
        }
        for answer, truth in zip(answers.tolist(), truths.tolist(), strict=True)
    ]
    if isinstance(classifier, Defended):
        inputs = task.overlay.decode(task.overlay.scenes)
        for row, right in zip(rows, classifier.inner.classify(inputs).argmax(dim=1) == truths, strict=True):
            row["right_undefended"] = bool(right)
        if (certified := classifier.certifies(inputs, truths)) is not None:
            for scene in (certified & (answers == truths)).nonzero()[:, 0]:
                rows[scene]["outcome"] = "certified"
    return rows


def _attack(threat: Threat, task: Task, rows: list[Row]) -> dict[int, Found]:
    """Each attack takes the inputs that those before it left standing."""
    found: dict[int, Found] = {}
    budget = threat.settings.max_passes

    def standing(*, no_gradient: bool = False) -> list[int]:
        return [
            scene
            for scene, row in enumerate(rows)
            if row["outcome"] == "not fooled" and ("no_gradient" in row) == no_gradient
        ]

    def run(name: str, attacks: Iterable[tuple[int, Method]], trials: int) -> None:
        for scene, hit in sweep(task, attacks, trials, inputs_at_once(task.classifier)).items():
            outcome = "untouched" if hit.example.untouched else name
            rows[scene] |= {"outcome": outcome, "trials": hit.trials}
            found[scene] = hit

    def searches(scenes: list[int], *, may_change: bool = True) -> Iterator[tuple[int, Method]]:
        for scene in scenes:
            method = threat.by_query(task.only(scene))
            assert isinstance(method.perturbation, Search)
            method.perturbation.may_change = may_change
            yield scene, method

    def descents(scenes: list[int]) -> Iterator[tuple[int, Method]]:
        for scene in scenes:
            try:
                yield scene, threat.by_gradient(task.only(scene))
            except NoGradient as error:
                rows[scene]["no_gradient"] = error.reason

    run("untouched", searches(standing(), may_change=False), threat.UNTOUCHED_TRIALS)
    run("gradient", descents(standing()), budget)
    for scene in standing():
        if not task.only(scene).gradient_helps():
            rows[scene]["no_gradient"] = "its gradient helps no more than a random direction"
    run("query", searches(standing()), budget)
    run("query", searches(standing(no_gradient=True)), 2 * budget)  # to hide a gradient earns nothing
    return found
