"""What makes a texture look like a part of the thing that wears it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.core.settings import TextureSettings

_TYPICAL_LIGHTNESS = 0.3
_WARMTH = (1.0, 0.0, -1.0)


class Markings(nn.Module):
    """Lays a texture on RGBA base patches: nearly symmetric, in their hue, and faint where dark."""

    hue: Tensor

    def __init__(self, settings: TextureSettings, bases: Tensor) -> None:
        super().__init__()
        self.settings = settings
        # Moths vary from orange to blue, and leaves along their green. Grey things get a moth's hue.
        colours = bases[:, :3] - bases[:, :3].mean(dim=1, keepdim=True)
        chroma = (colours * bases[:, 3:]).transpose(0, 1).flatten(1).cpu()
        warmth = torch.tensor(_WARMTH)
        spread = chroma @ chroma.T / chroma.shape[1] + 1e-5 * torch.outer(warmth, warmth)
        hue = torch.linalg.eigh(spread).eigenvectors[:, -1]
        towards_own = (chroma.mean(dim=1) + 1e-3 * warmth) @ hue
        self.register_buffer("hue", (hue if towards_own > 0 else -hue).reshape(3, 1, 1))

    def forward(self, bases: Tensor, texture: Tensor, relaxation: Tensor) -> Tensor:
        """As `relaxation` rises from 0 to 1, the constraints give way, as far as `last_resort` lets them."""
        settings, (colour, alpha) = self.settings, bases.split([3, 1], dim=1)
        relaxation = settings.last_resort * relaxation
        texture = torch.lerp(texture, (texture + texture.flip(-1)) / 2, (1 - relaxation) * settings.symmetry)
        lightness = colour.mean(dim=1, keepdim=True)
        for side in ((7, 1), (1, 7)):
            lightness = F.avg_pool2d(
                lightness, side, 1, (side[0] // 2, side[1] // 2), count_include_pad=False
            )
        texture = texture * (1 + (1 - relaxation) * settings.shading * (lightness / _TYPICAL_LIGHTNESS - 1))

        # Markings vary most in lightness, less along the hue, and hardly across it.
        lighter, along = texture.mean(dim=1, keepdim=True), self._along_hue(texture)
        across = texture - lighter - along * self.hue
        # They may fade to grey, but not on to the opposite hue: a brown moth has no blue spots.
        along = torch.maximum(
            along * _towards_one(settings.colour, relaxation), -self._along_hue(colour).relu() - relaxation
        )
        change = lighter + along * self.hue + across * _towards_one(settings.stray_colour, relaxation)
        return torch.cat([(colour + change).clamp(0, 1), alpha], dim=1)

    def _along_hue(self, colours: Tensor) -> Tensor:
        return (colours * self.hue).sum(dim=1, keepdim=True)


def _towards_one(share: float, relaxation: Tensor) -> Tensor:
    return share + (1 - share) * relaxation


def rms(textures: Tensor) -> Tensor:
    """Of each texture, shaped to divide it."""
    return textures.square().mean(dim=(-3, -2, -1), keepdim=True).sqrt().clamp_min(1e-18)
