"""An example on the user's own picture, at its own size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from bugfool.attack.paste import Paste
from bugfool.core.framing import Framing
from bugfool.core.pictures import opaque


@dataclass(frozen=True)
class Photo:
    """`original` is called when needed: a folder's photographs would not all fit in memory."""

    original: Callable[[], Image.Image]
    size: tuple[int, int]
    framing: Framing
    shape: tuple[int, int]  # the width and height of the model's input

    @property
    def detail(self) -> float:
        """The photo's pixels for each of the input's, along its coarser side."""
        left, top, right, bottom = self.framing.box(self.size, self.shape)
        return min((right - left) / self.shape[0], (bottom - top) / self.shape[1])

    def attacked(self, patch: Tensor, pose: Tensor) -> Image.Image:
        """With an 8-bit patch at a pose in the input's pixels."""
        layer, photo = _layer(patch, pose, self.shape), opaque(self.original()).copy()
        if not (covered := layer.getbbox()):
            return photo
        box = self.framing.box(self.size, self.shape)
        spans, sources = [], []
        for axis in (0, 1):
            start, end = box[axis::2]
            scale = (end - start) / self.shape[axis]
            # Whole pixels of the photo, with room for the filter's reach.
            first = math.ceil(max(start, start + (covered[axis] - 4) * scale))
            last = math.floor(min(end, start + (covered[axis + 2] + 4) * scale))
            if last <= first:
                return photo
            spans.append((first, last))
            sources.append([min(self.shape[axis], (edge - start) / scale) for edge in (first, last)])
        (left, right), (top, bottom) = spans
        source = (sources[0][0], sources[1][0], sources[0][1], sources[1][1])
        layer = layer.resize((right - left, bottom - top), Image.Resampling.LANCZOS, source).convert("RGBA")
        photo.paste(layer, (left, top), layer)
        return photo

    def as_input(self, patch: Tensor, pose: Tensor) -> Tensor:
        """What the model gets from the attacked photo."""
        return self.framing(self.attacked(patch, pose), self.shape)


def _layer(patch: Tensor, pose: Tensor, shape: tuple[int, int]) -> Image.Image:
    """The patch alone in its place, premultiplied: its colours on black, and its silhouette on black."""
    black = Paste(torch.zeros(1, 3, *shape[::-1], dtype=torch.uint8), patch.shape[-1])
    silhouette = torch.cat([torch.full_like(patch[:3], 255), patch[3:]])
    colour, alpha = black.render(torch.tensor([0, 0]), torch.stack([patch, silhouette]), pose.expand(2, -1))
    return Image.frombytes("RGBa", shape, torch.cat([colour, alpha[:1]]).permute(1, 2, 0).numpy().tobytes())
