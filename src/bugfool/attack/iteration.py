"""One iteration: propose, overlay, view, classify, learn."""

from collections.abc import Callable

import torch
from torch import Tensor

from bugfool.attack.conditions import EXACT
from bugfool.attack.method import Method
from bugfool.attack.perturbation import Trials
from bugfool.attack.task import Task
from bugfool.core.errors import ModelStopped


def make_iteration(task: Task, method: Method, batch: int) -> Callable[[], Trials]:
    """An iteration that stays on the classifier's device, so that it can be captured."""
    classify: Callable[[Tensor], Tensor]
    if method.scores_only:  # random views would drown the small differences that a search goes by
        classify, device, conditions = task.classifier.classify, torch.device("cpu"), EXACT
    else:
        classify, device, conditions = task.classifier.tuned, task.classifier.device, task.conditions
    overlay, goal = task.overlay.copy_on(device), task.goal.to(device)
    perturbation, placement = method.perturbation, method.placement.to(device)

    def iterate() -> Trials:
        units = placement.propose(batch)
        poses, scenes = overlay.poses(units), placement.scenes(batch, len(overlay.scenes))
        draws = perturbation.draw(batch, placement.wants_pairs())
        patches = overlay.as_saved(draws.patches)

        logits = classify(conditions.simulate(overlay, scenes, patches, poses))
        losses, leads = method.loss(goal, logits, scenes), goal.lead(logits.detach(), scenes)

        perturbation.learn(draws, losses, leads)
        placement.learn(units, -losses.detach())
        return Trials(scenes, patches.detach(), poses, draws.codes, leads > 0, losses.detach())

    return iterate


def check_finite(task: Task, trials: Trials) -> None:
    """Such trials never hit, and would pass for those of a robust model."""
    if not trials.losses.isfinite().all():
        raise ModelStopped(f"{task.classifier.name} gives NaN or infinity on an attacked input")
