"""The time of one iteration."""

import time
from collections.abc import Callable

import pandas as pd
import torch

from benchmarks.contenders import Setup, prepared
from bugfool.attack.methods import for_device
from bugfool.attack.step import make_step
from bugfool.core.tuning import captured


def step_times(setup: Setup) -> pd.DataFrame:
    """One iteration of each method, beside the tuned classifier's bare forward and backward pass."""
    attacker, task = prepared(setup, setup.tasks[0])
    tuned, device = task.classifier.tuned, task.classifier.device
    settings = for_device(attacker.settings, device)
    inputs = torch.rand(settings.batch, *tuned.shape, device=device, requires_grad=True)
    steps: dict[str, Callable[[], object]] = {
        "bare": lambda: torch.autograd.grad(tuned(inputs).sum(), inputs)
    }
    for name in ("fast", "paper"):
        steps[name] = make_step(
            task, attacker.disguise.method(task, settings.model_copy(update={"method": name})), settings.batch
        )
    steps = {name: captured(step, device) for name, step in steps.items()}

    def timed(step: Callable[[], object]) -> float:
        began = time.perf_counter()
        step()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - began)

    # In turn, so that a drift in the machine's speed falls on all alike.
    medians = pd.DataFrame([{name: timed(step) for name, step in steps.items()} for _ in range(20)])[
        5:
    ].median()
    return pd.DataFrame(
        {
            "step": medians.index,
            "batch": settings.batch,
            "ms": medians,
            "over_bare": medians / medians["bare"],
        }
    )
