"""Transformations of a picture: what software does to it, and what printing and photographing add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.overlay import Overlay
from bugfool.attack.paste import Paste
from bugfool.attack.transformations import EXACT, Transformations
from bugfool.core.jitter import blurred, uniform
from bugfool.core.jpeg import soft_jpeg, through_jpeg
from bugfool.core.pictures import greyed, to_bytes
from bugfool.transforms.photo import Photo

_ZOOM = 1.15
_TURN = 5.0  # degrees
_BLUR = 0.8  # pixels
_UNRESAMPLED = 0.25  # of the samples, which move by whole pixels only
_BRIGHTNESS = 0.2
_SOFTNESS, _CHROMA_BLUR = 0.8, 1.0  # what resampling and JPEG take from a patch, as blurs in pixels
_QUALITY = (70, 95)
_FADED = (0.5, 0.9)  # the grey that a print fades towards
_FULL_DETAIL = 0.75  # a smaller loss is within the blur
_CODEC_DEVICE = "cpu"  # real codecs are quickest, but a CUDA graph cannot call them
_FILTERS = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)  # the last is too slow to train with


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
        """Its gradient is that of the geometry and the blur alone (BPDA; Athalye et al. 2018)."""
        patches, poses, zoom = self._printed(overlay, patches, poses)
        with torch.no_grad():
            pictures = _pasted(overlay, input_ids, patches, poses, zoom)
            shot = self._shot(pictures)
            if pictures.device.type == _CODEC_DEVICE:
                seen = overlay.decode(self._photographed(overlay, pictures, shot, _FILTERS[:2]))
            else:
                seen = overlay.as_saved(_imitated(overlay.decode(pictures), shot))
            grid = _where_seen(overlay, poses, zoom, shot.homography)
        return _SeenAt.apply(
            patches[:, :3] * patches[:, 3:].detach() * shot.brightness, seen, grid, shot.blur
        )

    def sample(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        pictures = _pasted(overlay, input_ids, *self._printed(overlay, overlay.decode(patches), poses))
        return self._photographed(overlay, pictures, self._shot(pictures), _FILTERS)

    def delivered(self, overlay: Overlay, input_id: int, patch: Tensor, pose: Tensor) -> list[Tensor]:
        return [photo.as_input(patch, pose) for photo in self.photos[input_id : input_id + 1]]

    @cached_property
    def _detail(self) -> float:
        return min((photo.detail for photo in self.photos), default=1.0)

    def _printed(self, overlay: Overlay, patches: Tensor, poses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The patches, their poses and their zoom, each with its errors."""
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
        return printed, poses + errors, uniform(poses, 1 - self.stretch, 1 + self.stretch)

    def _photographed(
        self, overlay: Overlay, pictures: Tensor, shot: _Shot, filters: Sequence[int]
    ) -> Tensor:
        """From 8 bits to 8 bits, by OpenCV and a real JPEG codec."""
        height, width = pictures.shape[-2:]
        from_middle = np.array([[1, 0, (width - 1) / 2], [0, 1, (height - 1) / 2], [0, 0, 1]])
        homographies = from_middle @ shot.homography.numpy() @ np.linalg.inv(from_middle)
        photos = []
        for picture, homography, *values in zip(pictures.numpy(), homographies, *shot[1:], strict=True):
            blur, brightness, noise, quality = map(float, values)
            flags = filters[int(torch.randint(len(filters), ()))] | cv2.WARP_INVERSE_MAP
            pixels = cv2.warpPerspective(
                cv2.merge(picture), homography, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT
            )
            pixels = cv2.GaussianBlur(pixels, (5, 5), max(0.1, blur))
            grain = torch.randn(pixels.shape).numpy() if noise else pixels
            pixels = cv2.addWeighted(pixels, brightness, grain, 255 * noise, 0, dtype=cv2.CV_8U)
            photos.append(through_jpeg(torch.from_numpy(pixels).permute(2, 0, 1), round(quality)))
        return (
            to_bytes(greyed(torch.stack(photos) / 255))
            if getattr(overlay, "grey", False)
            else torch.stack(photos)
        )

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


def _pasted(overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor, zoom: Tensor) -> Tensor:
    assert isinstance(overlay, Paste)
    return overlay.render(input_ids, to_bytes(patches), poses, zoom)


def _mapped(homography: Tensor, xs: Tensor, ys: Tensor, pictures: Tensor) -> Tensor:
    """Points that are measured from the middle, as a grid for sampling from pictures of this size."""
    to_x, to_y, to_one = homography[..., None, None].unbind(dim=2)
    x, y, depth = (to_x * xs + to_y * ys + to_one).unbind(dim=1)
    return torch.stack([x / depth * 2 / pictures.shape[-1], y / depth * 2 / pictures.shape[-2]], dim=-1)


def _from_middle(side: int, device: torch.device) -> Tensor:
    return torch.arange(side, device=device) + (1 - side) / 2


def _imitated(pictures: Tensor, shot: _Shot) -> Tensor:
    ys, xs = (_from_middle(side, pictures.device) for side in pictures.shape[-2:])
    grid = _mapped(shot.homography, xs, ys[:, None], pictures)
    pictures = blurred(
        F.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False), shot.blur
    )
    exposed = (pictures * shot.brightness + shot.noise * torch.randn_like(pictures)).clamp(0, 1)
    return soft_jpeg(pictures.device)(exposed, shot.quality)


def _where_seen(overlay: Overlay, poses: Tensor, zoom: Tensor, homography: Tensor) -> Tensor:
    """The place in each EOT sample of each pixel of its patch."""
    (height, width), (x, y, angle) = overlay.clean.shape[-2:], poses.T
    cos, sin, zero = zoom[:, 0] * angle.deg2rad().cos(), zoom[:, 0] * angle.deg2rad().sin(), 0 * x
    pasting = torch.stack([cos, sin, x - width / 2, -sin, cos, y - height / 2, zero, zero, zero + 1], dim=1)
    # The adjugate inverts a homography, and never waits for the device.
    inverse = torch.linalg.cross(homography.roll(-1, 1), homography.roll(-2, 1)).mT
    along = _from_middle(overlay.size, poses.device)
    return _mapped(inverse @ pasting.view(-1, 3, 3), along, along[:, None], overlay.clean)


class _SeenAt(torch.autograd.Function):
    """Gives the pictures, and hands their gradient back to the patches that lie at `grid` in them."""

    @staticmethod
    def forward(ctx: Any, colours: Tensor, pictures: Tensor, grid: Tensor, blur: Tensor) -> Tensor:
        ctx.save_for_backward(grid, blur)
        return pictures

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        grid, blur = ctx.saved_tensors
        slopes = blurred(F.grid_sample(gradient, grid, align_corners=False), (blur**2 + _SOFTNESS**2).sqrt())
        luma = slopes.mean(dim=1, keepdim=True)
        return luma + blurred(slopes - luma, torch.full_like(blur, _CHROMA_BLUR)), None, None, None
