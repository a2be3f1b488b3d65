"""How different a set of patches are from each other."""

import torch
from torch import Tensor

from bugfool.core.pictures import premultiplied


def variety(patches: Tensor) -> dict[str, float]:
    """Means over all pairs of 8-bit patches: 1 - the silhouettes' IoU, and the distance of mean colours."""
    if len(patches) < 2:
        return {}
    values = patches[:500] / 255
    masks = (values[:, 3] > 0.5).flatten(1).float()
    shared, areas = masks @ masks.T, masks.sum(dim=1)
    overlaps = shared / (areas + areas[:, None] - shared).clamp_min(1)
    totals = premultiplied(values).sum(dim=(2, 3))
    first, second = torch.triu_indices(len(values), len(values), offset=1)
    return {
        "silhouette_variety": float(1 - overlaps[first, second].mean()),
        "colour_variety": float(torch.pdist(totals[:, :3] / totals[:, 3:].clamp_min(1e-6)).mean()),
    }
