"""The time of one iteration."""

import time
from collections.abc import Callable

import pandas as pd
import torch
from bugfool.attack.iteration import make_iteration
from bugfool.methods import fast, paper

from benchmarks.contenders import Setup, prepared
from bugfool.core.tuning import captured


def iteration_times(setup: Setup) -> pd.DataFrame:
    """One iteration of each method, beside the tuned classifier's bare forward and backward pass."""
    attacker, scene = prepared(setup, setup.tasks[0])
    task, settings, disguise = attacker.task([scene]), attacker.settings, attacker.disguise
    tuned, device = task.classifier.tuned, task.classifier.device
    inputs = torch.rand(settings.batch, *tuned.shape, device=device, requires_grad=True)
    iterations: dict[str, Callable[[], object]] = {
        "bare": lambda: torch.autograd.grad(tuned(inputs).sum(), inputs),
        "fast": make_iteration(task, fast.assemble(task, settings, disguise.source), settings.batch),
        "paper": make_iteration(task, paper.assemble(task, settings, disguise.game(4)), settings.batch),
    }
    iterations = {name: captured(iteration, device) for name, iteration in iterations.items()}

    def timed(iteration: Callable[[], object]) -> float:
        began = time.perf_counter()
        iteration()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - began)

    # In turn, so that a drift in the machine's speed falls on all alike.
    medians = pd.DataFrame(
        [{name: timed(iteration) for name, iteration in iterations.items()} for _ in range(20)]
    )[5:].median()
    return pd.DataFrame(
        {
            "iteration": medians.index,
            "batch": settings.batch,
            "ms": medians,
            "over_bare": medians / medians["bare"],
        }
    )
