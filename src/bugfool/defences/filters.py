"""Defences that clean a picture before the model gets it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.core.jpeg import soft_jpeg, through_jpeg
from bugfool.core.pictures import greyed, to_bytes

_QUALITY = 75
_BLOCK, _OVERLAP, _THRESHOLD, _SMOOTHING = 15, 5, 0.1, 2.3


def compressed(pictures: Tensor) -> Tensor:
    """The real codec's output, with the gradient of its imitation (Athalye et al. 2018)."""
    coded = torch.stack([through_jpeg(picture, _QUALITY) for picture in to_bytes(pictures.detach())])
    real = coded.to(pictures.device) / 255
    if not pictures.requires_grad:
        return real
    imitated = soft_jpeg(pictures.device)(pictures, pictures.new_full((len(pictures),), _QUALITY))
    return real + (imitated - imitated.detach())


def gradients_smoothed(pictures: Tensor) -> Tensor:
    """Local Gradients Smoothing (Naseer et al. 2019): darken the edges in every block that has many."""
    light = greyed(pictures)[:, :1]
    across = F.pad(light.diff(dim=3), (0, 1))
    down = F.pad(light.diff(dim=2), (0, 0, 0, 1))
    slope = (across.square() + down.square() + 1e-12).sqrt()
    least, most = slope.amin(dim=(2, 3), keepdim=True), slope.amax(dim=(2, 3), keepdim=True)
    slope = (slope - least) / (most - least).clamp_min(1e-6)
    return pictures * (1 - (_SMOOTHING * slope * _in_busy_block(slope.detach())).clamp(0, 1))


def _in_busy_block(slope: Tensor) -> Tensor:
    height, width = slope.shape[2:]
    block = min(_BLOCK, height, width)
    stride = max(1, block - _OVERLAP)
    busy = F.avg_pool2d(slope, block, stride, ceil_mode=True) > _THRESHOLD
    covered = F.conv_transpose2d(busy.float(), slope.new_ones(1, 1, block, block), stride=stride)
    return covered[..., :height, :width] > 0.5
