"""Which part of a picture a model gets."""

import math
from dataclasses import dataclass
from typing import Literal

from PIL import Image
from torch import Tensor

from bugfool.core.pictures import opaque, to_tensor

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Framing:
    """Resize so that the input is `crop` of each side, then take the middle, as timm and torchvision do.

    With `squash`, the resizing ignores the picture's proportions. The default is that alone. A `crop` above 1
    leaves a black border.
    """

    crop: float = 1.0
    squash: bool = True
    filter: str = "bicubic"
    margin: Literal["round", "floor"] = "round"  # of an odd one: torchvision rounds, transformers floors

    def box(self, picture: tuple[int, int], shape: tuple[int, int]) -> Box:
        """In the pixels of a picture of this width and height, for an input of that width and height."""
        resized = [math.floor(side / self.crop) for side in shape]
        if not self.squash:
            scale = max(new / old for new, old in zip(resized, picture, strict=True))
            resized = [int(old * scale + 1e-6) for old in picture]
        whole = round if self.margin == "round" else math.floor
        edges = []
        for old, new, side in zip(picture, resized, shape, strict=True):
            start = (whole if new >= side else math.ceil)((new - side) / 2)
            edges += [start * old / new, (start + side) * old / new]
        left, right, top, bottom = edges
        return left, top, right, bottom

    def __call__(self, image: Image.Image, shape: tuple[int, int]) -> Tensor:
        """8-bit RGB of this width and height."""
        box = self.box(image.size, shape)
        return to_tensor(region(opaque(image), box, shape, Image.Resampling[self.filter.upper()]))

    def __str__(self) -> str:
        cropped = f"the middle {self.crop:.1%}" if self.crop <= 1 else f"padded to {self.crop:.1%}"
        fit = "squashed" if self.squash else "cropped"
        return f"{fit}{f' ({cropped})' * (self.crop != 1)}, {self.filter}"


def region(image: Image.Image, box: Box, shape: tuple[int, int], resampling: Image.Resampling) -> Image.Image:
    """The `box` at this width and height, and black where it lies outside the picture."""
    inside = (max(0, box[0]), max(0, box[1]), min(image.width, box[2]), min(image.height, box[3]))
    left, top, right, bottom = (
        round((edge - box[n % 2]) * shape[n % 2] / (box[2 + n % 2] - box[n % 2]))
        for n, edge in enumerate(inside)
    )
    shown = image.resize((right - left, bottom - top), resampling, inside)
    return shown.crop((-left, -top, shape[0] - left, shape[1] - top))
