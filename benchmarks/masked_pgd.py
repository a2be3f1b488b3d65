"""A check of the audit that shares no code with its attacks: plain PGD under a mask."""

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.classifiers.base import Classifier

_STEPS, _FIRST_STEP = 200, 0.1


def fools(model: Classifier, picture: Tensor, truth: int, patch: Tensor) -> bool:
    """Whether sign steps on the colours of an RGBA `patch`, at the gradient's peak, change the answer."""
    picture, patch, side = picture.to(model.device), patch.to(model.device), patch.shape[-1]

    def margin_and_gradient(pixels: Tensor) -> tuple[float, Tensor]:
        logits = model((pixels := pixels.detach().requires_grad_())[None])[0]
        margin = logits[torch.arange(len(logits)) != truth].max() - logits[truth]
        return margin.item(), torch.autograd.grad(margin, pixels)[0]

    mass = F.avg_pool2d(margin_and_gradient(picture)[1].abs().sum(0, keepdim=True), side, 1)[0]
    top, left = divmod(int(mass.argmax()), mass.shape[1])
    colours, alpha = F.pad(patch, (left, len(mass.T) - 1 - left, top, len(mass) - 1 - top)).split([3, 1])
    for step in range(_STEPS):
        margin, gradient = margin_and_gradient((255 * picture.lerp(colours, alpha)).round() / 255)
        if margin > 0:
            return True
        colours = (colours + _FIRST_STEP * (1 - step / _STEPS) * gradient.sign()).clamp(0, 1)
    return False
