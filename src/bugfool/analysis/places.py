"""How much a patch's place matters: relocation (Figures 7 to 9), the heatmap (10) and Grad-CAM (11)."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.paste import Paste
from bugfool.attack.task import logits_as_saved
from bugfool.classifiers.base import Classifier, ImageClassifier
from bugfool.core.device import seeded
from bugfool.results.record import Result

_BASELINE_PLACES = 200


def relocate(result: Result, classifier: Classifier, examples: int, placements: int = 10) -> pd.DataFrame:
    """One row for each of the first `examples` at each of some fresh random places, judged as if saved."""
    rows = []
    firsts = zip(result.examples.input_ids[:examples], result.examples.patches[:examples], strict=True)
    with seeded(0):
        for example, (input_id, patch) in enumerate(firsts):
            poses = result.overlay.random_poses(placements)
            input_ids, patches = input_id.expand(placements), patch.expand(placements, *patch.shape)
            logits = logits_as_saved(classifier, result.overlay, input_ids, patches, poses)
            hits = result.criterion.is_adversarial(logits, input_ids)
            rows += [(example, *pose, hit) for pose, hit in zip(poses.tolist(), hits.tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["example", *result.overlay.pose_names, "success"])


def confidence_map(result: Result, classifier: Classifier, stride: int = 1) -> pd.DataFrame:
    """Centre the first example's patch on every `stride`-th pixel, keeping its angle.

    The grid runs through the place that was found, since the peak can be narrower than a stride.
    """
    if not result.record.examples:
        return pd.DataFrame(columns=["x", "y", "confidence", "success"])
    input_id, patch, pose, *_ = (column[:1] for column in result.examples)
    x, y, angle = pose[0].tolist()
    height, width = result.overlay.clean.shape[-2:]
    xs, ys = torch.arange(x % stride, width, stride), torch.arange(y % stride, height, stride)
    poses = torch.cartesian_prod(xs, ys, torch.tensor([angle]))

    criterion, input_ids = result.criterion, input_id.expand(len(poses))
    patches = patch.expand(len(poses), -1, -1, -1)
    logits = logits_as_saved(classifier, result.overlay, input_ids, patches, poses)
    measures = {
        "confidence": criterion.confidence(logits, input_ids),
        "success": criterion.is_adversarial(logits, input_ids),
    }
    return pd.DataFrame({"x": poses[:, 0], "y": poses[:, 1], **measures})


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
        anywhere = mass(torch.arange(_BASELINE_PLACES) % len(patches), stencil.random_poses(_BASELINE_PLACES))
    return {"found": mass(torch.arange(len(patches)), poses), "random": anywhere}
