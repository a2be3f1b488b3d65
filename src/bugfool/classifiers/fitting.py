"""Supervised training, shared by the road-sign, speech and digit classifiers."""

from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.checkpoint import Checkpoint
from bugfool.core.training import cosine_rate, train
from bugfool.core.tuning import adam, channels_last, descend


def fit(
    network: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    prepare: Callable[[Tensor], Tensor],
    *,
    steps: int,
    batch: int,
    rate: float,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Train on random batches, which `prepare` scales and augments. The rate follows a cosine."""
    device = next(network.parameters()).device
    optimiser = adam(channels_last(network).train().parameters(), rate, (0.9, 0.999))

    def step(number: int) -> dict[str, Tensor]:
        optimiser.param_groups[0]["lr"] = cosine_rate(rate, number, steps)
        chosen = torch.randint(len(inputs), (batch,))
        loss = F.cross_entropy(network(prepare(inputs[chosen].to(device))), labels[chosen].to(device))
        descend(optimiser, loss)
        return {"cross-entropy": loss.detach()}

    curve = train(step, steps, {"network": network, "optimiser": optimiser}, device, checkpoint)
    network.eval()
    return curve


@torch.no_grad()
def accuracy(network: Callable[[Tensor], Tensor], inputs: Tensor, labels: Tensor) -> float:
    predictions = torch.cat([network(chunk).argmax(1).cpu() for chunk in inputs.split(64)])
    return (predictions == labels).float().mean().item()
