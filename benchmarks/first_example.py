"""The time to a first `exact` example: `fast` beside ART, on the same task."""

import time
from dataclasses import replace
from typing import Any

import pandas as pd
import torch

from benchmarks.art import first_hit
from benchmarks.contenders import Setup, prepared
from bugfool.attack.driver import Driver
from bugfool.core.device import seeded

ART_SETTINGS = [("pgd", 0.15), ("pgd", 0.05), ("Adam", 0.4), ("Adam", 0.2), ("Adam", 0.1), ("Adam", 0.05)]
_SHAPES = {"moths": "circle", "square": "square"}  # ART's, for each disguise

# Processor time is not disturbed by other work, but it does not count a GPU's.
_clock = time.perf_counter if torch.cuda.is_available() else time.process_time


def ours(setup: Setup, number: int, disguise: str, **changes: Any) -> dict[str, Any]:
    """From the clean picture to the verified example, which is judged afterwards."""
    options = {"disguise": "square"} if disguise == "square" else {}
    attacker, picture = prepared(replace(setup, examples=1, conditions="exact"), number, **options, **changes)
    attacker.disguise.source.draw(1, setup.size)  # part of loading
    passes, began = attacker.classifier.passes, _clock()
    task = attacker.task([picture])
    with seeded(0, task.classifier.device):
        driver = Driver(task, *attacker.chosen(task), attacker.disguise.source)
        passes = attacker.classifier.passes - passes
        driver.run()
    seconds, patches = _clock() - began, driver.verifier.examples().patches
    judged = len(patches) and not attacker.disguise.judging.why_not
    return {
        "passes": passes + int(driver.counter.spent),
        "seconds": seconds,
        "solved": bool(len(patches)),
        "natural": float(attacker.disguise.judging.verdicts(patches)) if judged else None,
    }


def theirs(setup: Setup, number: int, disguise: str, optimiser: str, rate: float) -> dict[str, Any]:
    attacker, picture = prepared(replace(setup, conditions="exact"), number, judge=False)
    return first_hit(attacker.task([picture]), _SHAPES[disguise], optimiser, rate, _clock)


def against_art(setup: Setup, settings: list[tuple[str, float]]) -> pd.DataFrame:
    """`over_art` is a geometric mean over the tasks, against ART's best setting in hindsight."""
    rows = []
    for number in [setup.tasks[0], *setup.tasks]:  # the first warms every library up
        for disguise in _SHAPES:
            runs = {f"ART {each[0]} {each[1]}": theirs(setup, number, disguise, *each) for each in settings}
            runs["fast"] = ours(setup, number, disguise)
            rows += [{"disguise": disguise, "contender": name, **run} for name, run in runs.items()]
    each = pd.DataFrame(rows[2 * (len(settings) + 1) :]).groupby(["disguise", "contender"])
    table = each.agg(
        tasks=("solved", "size"),
        solved=("solved", "sum"),
        natural_share=("natural", "mean"),
        median_passes=("passes", "median"),
        seconds=("seconds", lambda seconds: seconds.prod() ** (1 / len(seconds))),
    )
    best = table.seconds.drop("fast", level="contender").groupby("disguise").min()
    return table.assign(over_art=table.seconds / best).reset_index()
