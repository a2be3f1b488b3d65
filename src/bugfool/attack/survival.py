"""How often finished examples work in views that had no part in finding them."""

import torch
from torch import Tensor

from bugfool.attack.harvest import Examples
from bugfool.attack.task import Task


def views_wanted(task: Task, examples: int) -> int:
    """Exact examples were not made to survive, and a rough figure will do for them."""
    return min(10 * examples, 20 if task.conditions.is_exact else 50)


def surviving(task: Task, examples: Examples, views: int) -> Tensor:
    """Whether the goal is met in each view. They are spread evenly over the examples."""
    rows = torch.arange(views) * len(examples.scenes) // views
    scenes, patches, poses, *_ = (column[rows] for column in examples)
    logits = task.logits_as_saved(scenes, patches, poses, task.survival_conditions)
    return task.goal.met(logits, scenes)
