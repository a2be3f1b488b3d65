"""One example for each of many inputs, with many of them in a batch."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from bugfool.attack.crowd import Crowd, CrowdPlaces, Members
from bugfool.attack.harvest import Examples, Harvest
from bugfool.attack.iteration import check_finite, make_iteration
from bugfool.attack.method import Method
from bugfool.attack.task import Task
from bugfool.core.errors import stopping

ROWS = 2  # of a batch, for each input


class Found(NamedTuple):
    example: Examples  # of one row
    trials: int


def sweep(task: Task, attacks: Iterable[tuple[int, Method]], trials: int, at_once: int) -> dict[int, Found]:
    """Each scene is attacked by its own method, all of one kind, until it has an example or had its `trials`.

    Verifying is not counted among them, so a spent budget never costs a hit its chance.
    """
    waiting, found = iter(attacks), {}
    members: Members = {}
    harvests: dict[int, tuple[Harvest, int]] = {}  # each with the iteration at which it began
    iterate = None
    for iteration in count():
        for scene, method in islice(waiting, at_once - len(members)):
            members[scene] = method
            harvests[scene] = Harvest(task, method.perturbation, 1, sys.maxsize), iteration
            if not method.scores_only:
                method.placement.to(task.classifier.device)
        if not members:
            break
        iterate = iterate or make_iteration(
            task, replace(method, perturbation=Crowd(members), placement=CrowdPlaces(members)), ROWS
        )
        with stopping(task.classifier.name, RuntimeError):
            tried = iterate()
        check_finite(task, tried)
        for number, scene in enumerate(list(members)):
            perturbation, (harvest, began) = members[scene].perturbation, harvests[scene]
            used = harvest.gather(
                perturbation.candidates(tried.select(slice(number * ROWS, (number + 1) * ROWS)))
            )
            spent = ROWS * (1 + iteration - began)
            if harvest.found:
                found[scene] = Found(harvest.examples(), spent)
            if harvest.found or spent >= trials:
                del members[scene], harvests[scene]
            else:
                perturbation.retire(used)
    return found
