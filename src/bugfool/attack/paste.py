"""Pasting an RGBA patch on a picture."""

import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.overlay import Overlay
from bugfool.attack.region import Region
from bugfool.core.errors import InputError
from bugfool.core.pictures import greyed, premultiplied, read_picture, to_bytes, write_picture

_MOST_ZOOM = 1.1


class Paste(Overlay):
    """A pose is the patch's centre in pixels from the top left corner, and degrees anticlockwise.

    `mask` is true where the patch may go. `grey` is for a classifier that sees one channel.
    """

    pose_names = ("x", "y", "angle")
    suffix = ".png"
    middle: Tensor
    reach: Tensor

    def __init__(self, clean: Tensor, size: int, mask: Tensor | None = None, *, grey: bool = False) -> None:
        height, width = clean.shape[-2:]
        if size > min(height, width):
            raise InputError(f"a patch of {size} px does not fit in a picture of {width} x {height}")
        super().__init__(to_bytes(greyed(clean / 255)) if grey else clean, size)
        self.grey = grey
        self.region = None if mask is None else Region(mask, size)
        first, last = torch.tensor([size / 2, size / 2]), torch.tensor([width - size / 2, height - size / 2])
        if self.region:  # or every place beyond the mask would fall on its edge
            first, last = (self.region.fits.nonzero().flip(1) + 0.5).aminmax(dim=0)
        self.register_buffer("middle", F.pad((first + last) / 2, (0, 1)))
        self.register_buffer("reach", F.pad((last - first) / 2, (0, 1), value=180))

    def forward(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        clean = self.clean[input_ids]
        pixels, covered = self._window(clean, patches, poses)
        return self._with(self.decode(clean), pixels, covered)

    def rounded(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        clean = self.clean[input_ids]
        pixels, covered = self._window(clean, patches, poses)
        return self._with(self.decode(clean), pixels, self.as_saved(covered))

    def render(self, input_ids: Tensor, patches: Tensor, poses: Tensor, zoom: Tensor | None = None) -> Tensor:
        """`zoom` has one row for each patch, of at most 1.1."""
        clean = self.clean[input_ids]
        pixels, covered = self._window(clean, self.decode(patches), poses, zoom)
        return self._with(clean, pixels, to_bytes(covered))

    @staticmethod
    def _with(pictures: Tensor, pixels: Tensor, covered: Tensor) -> Tensor:
        return pictures.flatten(2).scatter_(2, pixels, covered).view(pictures.shape)

    def _window(
        self, clean: Tensor, patches: Tensor, poses: Tensor, zoom: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The indices and the colours of a window of pixels that holds the patch at any angle."""
        height, width = self.clean.shape[-2:]
        reach = self.size if zoom is None else _MOST_ZOOM * self.size
        x, y, angle = poses.T[..., None, None]
        rows, columns = _span(y, reach, height).mT, _span(x, reach, width)
        right, down = columns + 0.5 - x, rows + 0.5 - y
        # Examples are rendered on the CPU, where float32's last bit would depend on the batch size.
        radians = (angle.double() if angle.is_cpu else angle).deg2rad()
        cos, sin = radians.cos().float(), radians.sin().float()
        grid = torch.stack([cos * right - sin * down, sin * right + cos * down], dim=-1) * 2 / self.size
        grid = grid if zoom is None else grid / zoom[..., None, None]
        layer = F.grid_sample(premultiplied(patches), grid, align_corners=False).flatten(2)

        pixels = (rows * width + columns).flatten(1)[:, None].expand(-1, 3, -1)
        ground = self.decode(clean.flatten(2).gather(2, pixels))
        return pixels, layer[:, :3] + ground * (1 - layer[:, 3:])

    def poses(self, normalised: Tensor) -> Tensor:
        poses = self.middle + self.reach * normalised.clamp(-1, 1)
        # Sixty-fourths are exact in binary and in decimal, so a pose survives being typed.
        poses = ((poses if self.region is None else self.region(poses)) * 64).trunc() / 64
        centres, angles = poses.split([2, 1], dim=1)
        # Between pixels, resampling would blur a square-on patch, and so weaken the attack.
        on_grid = (centres - self.size / 2 + 0.25).floor() + self.size / 2  # halves go one way
        return torch.cat([on_grid.where(angles % 90 == 0, centres), angles], dim=1)

    def starts(self, sensitivity: Tensor, count: int) -> Tensor:
        """Upright, where a box of 0.6 x size holds the most sensitivity; each apart from those before."""
        box = max(1, round(0.6 * self.size))
        totals = F.pad(sensitivity.sum(0).double().cumsum(0).cumsum(1), (1, 0, 1, 0))
        sums = totals[box:, box:] - totals[:-box, box:] - totals[box:, :-box] + totals[:-box, :-box]
        xs, ys = (torch.arange(side) + box / 2 for side in sums.shape[::-1])
        across, down = (
            (along - self.middle[n]) / self.reach[n].clamp_min(0.5) for n, along in enumerate((xs, ys))
        )
        allowed = (across.abs() <= 1) & (down.abs() <= 1)[:, None]
        if self.region:
            allowed &= self.region.fits[ys.long()][:, xs.long()]
        mass = (sums.clamp_min(0) / sums.max().clamp_min(1e-300) + 1e-9).mul_(allowed).numpy()
        apart, places = max(1, self.size // 4), []
        for _ in range(count):
            row, column = divmod(int(mass.argmax()), len(xs))
            places.append([across[column], down[row], 0])
            mass[max(0, row - apart) : row + apart, max(0, column - apart) : column + apart] *= 0.5
            mass[row, column] *= 1e-3
        return torch.tensor(places).clamp(-1, 1)

    def as_saved(self, values: Tensor) -> Tensor:
        return super().as_saved(greyed(values) if self.grey else values)

    def encode(self, values: Tensor) -> Tensor:
        stored = to_bytes(values)
        # Colour that nobody can see must not make two patches differ.
        return stored * (stored[:, 3:] > 0) if stored.shape[1] == 4 else stored

    def decode(self, stored: Tensor) -> Tensor:
        return stored.to(torch.float32, copy=True).div_(255)

    def write(self, path: Path, stored: Tensor) -> None:
        write_picture(path, stored)

    def read(self, path: Path) -> Tensor:
        return read_picture(path)


def _span(centre: Tensor, size: float, length: int) -> Tensor:
    side = min(length, math.ceil((size + 1) * math.sqrt(2)) + 2)
    first = (centre - side / 2).round().clamp(0, length - side).long()
    return first + torch.arange(side, device=centre.device)
