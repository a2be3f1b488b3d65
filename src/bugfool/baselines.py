"""Whole-image attacks, which need none of the loop: FGSM and Carlini-Wagner."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_SAFE_LEAD = 1e-3
_BATCH = 500


def gradient_signs(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    """The direction of FGSM (Goodfellow et al. 2015). It serves every epsilon, so it is computed once."""
    signs = []
    for chunk, classes in zip(inputs.split(256), labels.split(256), strict=True):
        chunk = chunk.detach().requires_grad_()
        (slope,) = torch.autograd.grad(F.cross_entropy(model(chunk), classes, reduction="sum"), chunk)
        signs.append(slope.sign())
    return torch.cat(signs)


def fgsm(inputs: Tensor, signs: Tensor, epsilon: float) -> Tensor:
    return (inputs + epsilon * signs).clamp(0, 1)


def carlini_wagner(model: nn.Module, inputs: Tensor, labels: Tensor, steps: int = 120) -> Tensor:
    """The untargeted L2 attack of Carlini and Wagner (2017), for inputs in [0, 1].

    It gives the nearest misclassified input found for each input, or the input itself if none was.
    """
    chunks = zip(inputs.split(_BATCH), labels.split(_BATCH), strict=True)
    return torch.cat([_attack(model, chunk, classes, steps) for chunk, classes in chunks])


def _attack(model: nn.Module, inputs: Tensor, labels: Tensor, steps: int) -> Tensor:
    """Minimises |delta|^2 + c x hinge, as they do, with two changes that save most of the passes.

    Each input's c is tuned during the one descent, where they restart it for each step of a
    binary search. And the box is kept by projection: their tanh all but freezes black pixels.
    """
    adversarial = inputs.clone().requires_grad_()
    optimiser = torch.optim.Adam([adversarial], betas=(0.9, 0.99))
    best = inputs.clone()
    best_distance = torch.full_like(labels, torch.inf, dtype=inputs.dtype)
    weight = torch.ones_like(best_distance)

    for step in range(steps):
        remaining = (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.param_groups[0]["lr"] = 0.002 + 0.1 * remaining
        logits = model(adversarial)
        rival = logits.scatter(1, labels[:, None], -torch.inf).amax(dim=1)
        margin = logits.gather(1, labels[:, None])[:, 0] - rival + _SAFE_LEAD
        distance = (adversarial - inputs).square().flatten(1).sum(dim=1)
        (adversarial.grad,) = torch.autograd.grad((distance + weight * F.relu(margin)).sum(), adversarial)

        with torch.no_grad():
            fooled = margin < 0
            nearer = fooled & (distance < best_distance)
            best[nearer], best_distance[nearer] = adversarial[nearer], distance[nearer]
            weight *= torch.where(fooled, 0.85, 1.03)
            optimiser.step()
            adversarial.clamp_(0, 1)
    return best
