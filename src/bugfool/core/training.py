"""The loop that trains every network in the project."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import trange

from bugfool.core.checkpoint import Checkpoint, Parts, resumable

_CURVE_POINTS = 500


def cosine_rate(rate: float, number: int, steps: int) -> float:
    """For this step, after a short warm-up."""
    return rate * min(1.0, (number + 1) / 20) * (1 + math.cos(math.pi * number / steps)) / 2


@torch.enable_grad()
def train(
    step: Callable[[int], dict[str, Tensor]],
    steps: int,
    parts: Parts,
    device: torch.device,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Call `step` with each step number, and return the curve of the losses that it reports."""
    notes: dict[str, Any] = {"done": 0, "curve": []}
    with resumable(checkpoint, parts, notes, device) as save_if_due:
        if checkpoint:
            print(f"training from step {notes['done']} of {steps}", flush=True)
        for number in trange(notes["done"], steps, desc="training", disable=None, leave=False):
            losses = step(number)
            notes["done"] = number + 1
            if number % max(1, steps // _CURVE_POINTS) == 0:
                notes["curve"] += [(number + 1, name, loss.item()) for name, loss in losses.items()]
            save_if_due()
    return pd.DataFrame(notes["curve"], columns=["step", "loss", "value"])
