"""The fast gradient sign method (Goodfellow et al. 2015)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def gradient_signs(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    """The direction of the attack. It is the same for every epsilon, so it is computed once."""
    signs = []
    for chunk, classes in zip(inputs.split(256), labels.split(256), strict=True):
        chunk = chunk.detach().requires_grad_()
        (slope,) = torch.autograd.grad(F.cross_entropy(model(chunk), classes, reduction="sum"), chunk)
        signs.append(slope.sign())
    return torch.cat(signs)


def fgsm(inputs: Tensor, signs: Tensor, epsilon: float) -> Tensor:
    return (inputs + epsilon * signs).clamp(0, 1)
