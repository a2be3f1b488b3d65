"""Keeping a patch's whole square inside a mask."""

import math

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from bugfool.core.errors import InputError


class Region(nn.Module):
    """Moves a pose to the nearest pixel, and the nearest angle, at which the patch fits."""

    nearest: Tensor
    fits: Tensor  # true at each pixel on which the upright patch can be centred

    def __init__(self, mask: Tensor, size: int) -> None:
        super().__init__()
        height, width = mask.shape
        # The half-side of the largest upright square that reaches no forbidden pixel's centre.
        steps = ndimage.distance_transform_cdt(mask.numpy(), metric="chessboard")
        room = np.where(steps < 0, np.inf, steps)
        rows, columns = np.mgrid[:height, :width] + 0.5
        half = size / 2
        blurred_half = half + 0.5  # bilinear sampling spreads the edge
        inside = (np.minimum(rows, height - rows) >= half) & (np.minimum(columns, width - columns) >= half)
        fits = inside & (room >= blurred_half)
        if not fits.any():
            raise InputError(f"the mask has no white area that can hold a patch of {size} px")
        tilt = np.degrees(np.arcsin(np.minimum(room / (blurred_half * math.sqrt(2)), 1))) - 45
        row, column = ndimage.distance_transform_edt(~fits, return_distances=False, return_indices=True)
        table = np.stack([columns, rows, (tilt - 0.1).clip(0)], axis=-1)[row, column]
        self.register_buffer("nearest", torch.from_numpy(table).float())
        self.register_buffer("fits", torch.from_numpy(fits))

    def forward(self, poses: Tensor) -> Tensor:
        x, y, tilt = self.nearest[poses[:, 1].long(), poses[:, 0].long()].T
        square_on = (poses[:, 2] / 90).round() * 90
        return torch.stack([x, y, square_on + (poses[:, 2] - square_on).clamp(-tilt, tilt)], dim=1)
