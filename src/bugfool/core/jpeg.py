"""JPEG: the real codec, and an imitation that a gradient can pass."""

import io
import math
from functools import cache

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.pictures import to_image, to_tensor

_TO_YCBCR = [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]


def through_jpeg(picture: Tensor, quality: int) -> Tensor:
    """Of 8-bit RGB."""
    return to_tensor(_reopened(to_image(picture), quality))


def _reopened(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


class SoftJpeg(nn.Module):
    """Halves the colour resolution and rounds the cosine coefficients. The rounding has a gradient of 1."""

    tables: Tensor
    cosines: Tensor
    to_ycbcr: Tensor
    to_rgb: Tensor

    def __init__(self) -> None:
        super().__init__()
        standard = _reopened(Image.new("RGB", (8, 8)), 50).quantization  # type: ignore[attr-defined]
        order = torch.arange(8.0)
        cosines = torch.cos(math.pi / 8 * order[:, None] * (order + 0.5))
        self.register_buffer("tables", torch.tensor([standard[0], standard[1]]).view(2, 8, 8).float())
        self.register_buffer("cosines", F.normalize(cosines))
        self.register_buffer("to_ycbcr", torch.tensor(_TO_YCBCR))
        self.register_buffer("to_rgb", self.to_ycbcr.inverse())

    def forward(self, pictures: Tensor, quality: Tensor) -> Tensor:
        """RGB in [0, 1], each at its own quality of 50 or more."""
        height, width = pictures.shape[-2:]
        whole_blocks = F.pad(pictures, (0, -width % 16, 0, -height % 16), mode="replicate")
        ycbcr = torch.einsum("oc,nchw->nohw", self.to_ycbcr, 255 * whole_blocks - 128)
        luma, chroma = ycbcr.split([1, 2], dim=1)
        steps = (self.tables * (2 - quality.view(-1, 1, 1, 1) / 50)).round().clamp_min(1)
        chroma = self._rounded(F.avg_pool2d(chroma, 2), steps[:, 1])
        planes = [self._rounded(luma, steps[:, 0]), F.interpolate(chroma, scale_factor=2, mode="bilinear")]
        decoded = torch.einsum("oc,nchw->nohw", self.to_rgb, torch.cat(planes, dim=1))
        return ((decoded[..., :height, :width] + 128) / 255).clamp(0, 1)

    def _rounded(self, planes: Tensor, steps: Tensor) -> Tensor:
        blocks = planes.detach().unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
        steps = steps[:, None, None, None]
        coefficients = (self.cosines @ blocks @ self.cosines.T / steps).round() * steps
        error = self.cosines.T @ coefficients @ self.cosines - blocks
        return planes + error.transpose(3, 4).reshape(planes.shape)


@cache
def soft_jpeg(device: torch.device) -> SoftJpeg:
    return SoftJpeg().to(device)
