"""What makes a texture look like a part of the thing that wears it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.settings import TextureSettings

_TYPICAL_LIGHTNESS = 0.3
_WARMTH = (1.0, 0.0, -1.0)


class Markings(nn.Module):
    """Lays a texture on RGBA draws: nearly symmetric, in their own hue, and fainter where they are dark."""

    hue: Tensor

    def __init__(self, settings: TextureSettings, draws: Tensor) -> None:
        super().__init__()
        self.settings = settings
        # Moths vary from orange to blue, and leaves along their green. Grey things get a moth's hue.
        colours = draws[:, :3] - draws[:, :3].mean(dim=1, keepdim=True)
        chroma = (colours * draws[:, 3:]).transpose(0, 1).flatten(1).cpu()
        warmth = torch.tensor(_WARMTH)
        spread = chroma @ chroma.T / chroma.shape[1] + 1e-5 * torch.outer(warmth, warmth)
        hue = torch.linalg.eigh(spread).eigenvectors[:, -1]
        towards_own = (chroma.mean(dim=1) + 1e-3 * warmth) @ hue
        self.register_buffer("hue", (hue if towards_own > 0 else -hue).reshape(3, 1, 1))

    def forward(self, draws: Tensor, texture: Tensor, restraint: Tensor) -> Tensor:
        """As `restraint` falls from 1 to 0, symmetry and hue give way, as far as `last_resort` lets them."""
        settings, (colour, alpha) = self.settings, draws.split([3, 1], dim=1)
        licence = settings.last_resort * (1 - restraint)
        texture = torch.lerp(texture, (texture + texture.flip(-1)) / 2, (1 - licence) * settings.symmetry)
        lightness = F.avg_pool2d(colour.mean(dim=1, keepdim=True), 7, 1, 3, count_include_pad=False)
        texture = texture * (1 + settings.shading * (lightness / _TYPICAL_LIGHTNESS - 1))

        # Markings vary most in lightness, less along the hue, and hardly across it.
        lighter, along = texture.mean(dim=1, keepdim=True), self._along_hue(texture)
        across = texture - lighter - along * self.hue
        # They may fade to grey, but not on to the opposite hue: a brown moth has no blue spots.
        along = torch.maximum(
            along * _towards_one(settings.colour, licence), -self._along_hue(colour).relu() - licence
        )
        change = lighter + along * self.hue + across * _towards_one(settings.stray_colour, licence)
        return torch.cat([(colour + change).clamp(0, 1), alpha], dim=1)

    def _along_hue(self, colours: Tensor) -> Tensor:
        return (colours * self.hue).sum(dim=1, keepdim=True)


def _towards_one(share: float, licence: Tensor) -> Tensor:
    return share + (1 - share) * licence


def rms(textures: Tensor) -> Tensor:
    """Of each texture, shaped to divide it."""
    return textures.square().mean(dim=(-3, -2, -1), keepdim=True).sqrt().clamp_min(1e-18)
