"""Does the search settle where the classifier looks? (Figure 11)"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.paste import Paste
from bugfool.classifiers.base import ImageClassifier
from bugfool.core.device import seeded
from bugfool.results.record import Result

_RANDOM_PLACES = 200


def grad_cam(classifier: ImageClassifier, picture: Tensor) -> Tensor:
    """Grad-CAM (Selvaraju et al. 2017) of a timm model's top class, at the picture's size.

    All zeros for a model whose last features are not a channels-first map, such as a ViT.
    """
    model: Any = classifier.module
    features = model.forward_features(classifier.prepare(picture[None].to(classifier.device))).detach()
    if features.ndim != 4 or features.shape[1] != model.num_features:
        return torch.zeros(picture.shape[1:])
    (slope,) = torch.autograd.grad(model.forward_head(features.requires_grad_()).max(), features)
    coarse = (slope.mean(dim=(2, 3), keepdim=True) * features.detach()).sum(dim=1, keepdim=True).relu()
    return F.interpolate(coarse, picture.shape[1:], mode="bilinear")[0, 0].cpu()


def mass_under_patches(result: Result, cam: Tensor) -> dict[str, float]:
    """The share of the map that the silhouettes cover: as placed, and at random places."""
    _, patches, poses, *_ = result.examples
    stencil = Paste(torch.zeros_like(result.overlay.clean[:1]), result.overlay.size)
    silhouettes = torch.cat([torch.ones_like(patches[:, :3]), patches[:, 3:] / 255], dim=1)

    def mass(chosen: Tensor, places: Tensor) -> float:
        chunks = zip(chosen.split(16), places.split(16), strict=True)
        covered = [(stencil(torch.zeros_like(c), silhouettes[c], p)[:, 0] * cam).sum() for c, p in chunks]
        return float(sum(covered) / len(chosen) / cam.sum())

    with seeded(0):
        anywhere = mass(torch.arange(_RANDOM_PLACES) % len(patches), stencil.random_poses(_RANDOM_PLACES))
    return {"found": mass(torch.arange(len(patches)), poses), "random": anywhere}
