"""Transformations of a picture: what software does to it, and what printing and photographing add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.overlay import Overlay
from bugfool.attack.transformations import EXACT, Transformations
from bugfool.core.jitter import blurred, uniform
from bugfool.core.jpeg import soft_jpeg, through_jpeg
from bugfool.transforms.photo import Photo

_ZOOM = 1.15
_TURN = 5.0  # degrees
_BLUR = 0.8  # pixels
_UNRESAMPLED = 0.25  # of the samples, which move by whole pixels only
_BRIGHTNESS = 0.2
_QUALITY = (70, 95)
_FADED = (0.5, 0.9)  # the grey that a print fades towards
_FULL_DETAIL = 0.75  # a smaller loss is within the blur
_FILTERS = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


class _Shot(NamedTuple):
    """One row for each EOT sample."""

    homography: Tensor  # from the sample's pixels to the picture's, both measured from the middle
    blur: Tensor
    brightness: Tensor
    noise: Tensor
    quality: Tensor


@dataclass(frozen=True)
class Camera(Transformations):
    """Each field is the largest error of its kind."""

    slip: float = 0.0  # of the patch's place, as a share of the picture's shorter side
    twist: float = 0.0  # of its angle, in degrees
    stretch: float = 0.0  # of its size
    ink: float = 0.0  # of each of its channels
    fade: float = 0.0  # of its contrast, which mostly lifts black
    perspective: float = 0.0  # of the scale, between the picture's middle and an edge
    noise: float = 0.0  # the sensor's standard deviation
    photos: tuple[Photo, ...] = ()  # the original of each clean input, if there are any

    def simulate(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        pictures = self._stuck_on(overlay, input_ids, patches, poses)
        shot, (height, width) = self._shot(pictures), pictures.shape[-2:]
        xs, ys = (torch.arange(side, device=poses.device) + (1 - side) / 2 for side in (width, height))
        to_x, to_y, to_one = shot.homography[..., None, None].unbind(dim=2)
        x, y, depth = (to_x * xs + to_y * ys[:, None] + to_one).unbind(dim=1)
        grid = torch.stack([x / depth * 2 / width, y / depth * 2 / height], dim=-1)
        pictures = F.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)
        pictures = _exposed(blurred(pictures, shot.blur), shot)
        return overlay.as_saved(soft_jpeg(pictures.device)(pictures, shot.quality))

    def sample(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        pictures = overlay.encode(self._stuck_on(overlay, input_ids, overlay.decode(patches), poses))
        shot = self._shot(pictures)
        warped = torch.stack(
            [_resampled(*row) for row in zip(pictures, shot.homography, shot.blur, strict=True)]
        )
        exposed = overlay.encode(_exposed(overlay.decode(warped), shot))
        coded = [through_jpeg(p, round(float(q))) for p, q in zip(exposed, shot.quality, strict=True)]
        return overlay.encode(overlay.as_saved(overlay.decode(torch.stack(coded))))

    def delivered(self, overlay: Overlay, input_id: int, patch: Tensor, pose: Tensor) -> list[Tensor]:
        return [photo.as_input(patch, pose) for photo in self.photos[input_id : input_id + 1]]

    @cached_property
    def _detail(self) -> float:
        return min((photo.detail for photo in self.photos), default=1.0)

    def _stuck_on(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        if self._detail < _FULL_DETAIL:  # a small photo cannot hold the patch's finest markings
            coarse = F.interpolate(patches, max(1, round(overlay.size * self._detail)), mode="area")
            patches = F.interpolate(coarse, overlay.size, mode="bilinear")
        slip = self.slip * min(overlay.clean.shape[-2:])
        errors = torch.cat([uniform(poses, -most, most) for most in (slip, slip, self.twist)], dim=1)
        inks = torch.cat([uniform(patches, 1 - self.ink, 1 + self.ink) for _ in "rgb"], dim=1)
        colours = (patches[:, :3] * inks).clamp_max(1)
        if self.fade:
            colours = torch.lerp(colours, uniform(patches, *_FADED), uniform(patches, 0, self.fade))
        printed = torch.cat([colours, patches[:, 3:]], dim=1)
        return overlay(input_ids, printed, poses + errors, uniform(poses, 1 - self.stretch, 1 + self.stretch))

    def _shot(self, pictures: Tensor) -> _Shot:
        height, width = pictures.shape[-2:]

        def within(most: float) -> Tensor:
            return uniform(pictures, -most, most)

        # Any resampling softens a picture, and an attack would come to rely on that if every sample had it.
        resampled = uniform(pictures, 0, 1) > _UNRESAMPLED
        shown, angle = uniform(pictures, 1, _ZOOM) ** -resampled.float(), resampled * within(_TURN).deg2rad()
        cos, sin = shown * angle.cos(), shown * angle.sin()
        rows = [
            *(cos, -sin, within(width / 2) * (1 - shown) + within(2).round()),
            *(sin, cos, within(height / 2) * (1 - shown) + within(2).round()),
            *(
                within(2 * self.perspective / width),
                within(2 * self.perspective / height),
                torch.ones_like(cos),
            ),
        ]
        return _Shot(
            torch.cat(rows, dim=1).view(-1, 3, 3),
            resampled * uniform(pictures, 0, _BLUR),
            1 + within(_BRIGHTNESS),
            uniform(pictures, 0, self.noise),
            uniform(pictures, *_QUALITY),
        )


def picture_transformations(photos: Sequence[Photo] = ()) -> dict[str, Transformations]:
    digital = Camera("digital", photos=tuple(photos))
    physical = replace(
        digital,
        name="physical",
        slip=0.03,
        twist=10,
        stretch=0.1,
        ink=0.08,
        fade=0.4,
        perspective=0.05,
        noise=0.02,
    )
    return {"exact": EXACT, "digital": digital, "physical": physical}


def _exposed(pictures: Tensor, shot: _Shot) -> Tensor:
    return (pictures * shot.brightness + shot.noise * torch.randn_like(pictures)).clamp(0, 1)


def _resampled(picture: Tensor, homography: Tensor, blur: Tensor) -> Tensor:
    height, width = picture.shape[1:]
    from_middle = torch.tensor([[1, 0, (width - 1) / 2], [0, 1, (height - 1) / 2], [0, 0, 1]])
    pixels = cv2.warpPerspective(
        picture.permute(1, 2, 0).contiguous().numpy(),
        (from_middle @ homography @ from_middle.inverse()).numpy(),
        (width, height),
        flags=_FILTERS[int(torch.randint(len(_FILTERS), ()))] | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    return torch.from_numpy(cv2.GaussianBlur(pixels, (5, 5), max(0.1, float(blur)))).permute(2, 0, 1)
