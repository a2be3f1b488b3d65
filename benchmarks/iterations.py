"""The time of one iteration."""

import time
from collections.abc import Callable

import pandas as pd
import torch

from benchmarks.contenders import Setup, prepared
from bugfool.attack.driver import Driver
from bugfool.core.tuning import captured


def iteration_times(setup: Setup) -> pd.DataFrame:
    """One iteration of each method, beside the tuned classifier's bare forward and backward pass."""
    iterations: dict[str, Callable[[], object]] = {}
    batch = 16 if torch.cuda.is_available() else 4
    for method in ("fast", "paper"):
        attacker, picture = prepared(setup, setup.tasks[0], method=method, batch=batch, judge=False)
        task = attacker.task([picture])
        iterations[method] = Driver(task, *attacker.chosen(task), attacker.disguise.source).iterate
    tuned, device = task.tuned(), task.classifier.device
    inputs = torch.rand(batch, *tuned.shape, device=device, requires_grad=True)
    iterations["bare"] = captured(lambda: torch.autograd.grad(tuned(inputs).sum(), inputs), device)

    def timed(iteration: Callable[[], object]) -> float:
        began = time.perf_counter()
        iteration()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - began)

    # In turn, so that a drift in the machine's speed falls on all alike.
    rounds = [{name: timed(iteration) for name, iteration in iterations.items()} for _ in range(20)]
    medians = pd.DataFrame(rounds)[5:].median()
    table = pd.DataFrame({"batch": batch, "ms": medians, "over_bare": medians / medians["bare"]})
    return table.reset_index(names="iteration")
