"""Pictures in and out. In memory they are channels-first tensors, 8-bit or in [0, 1]."""

import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file

PICTURE_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".webp",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
    ".avif",
}
MAX_PIXELS = 110_000_000


def open_picture(source: Path) -> Image.Image:
    """The picture upright and 8-bit: RGBA if it has transparency, else RGB."""
    unreadable = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
    with refusing(f"cannot read {source} as a picture", *unreadable), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(source) as image:
            return normalised(image)


def normalised(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise InputError(
            f"{image.width} x {image.height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    if image.mode == "F":
        raise InputError("a floating-point picture has no fixed white level; save it with 8 or 16 bits")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey at 255, not scale it.
        image = Image.fromarray((np.asarray(image) / np.float32(257)).round().clip(0, 255).astype(np.uint8))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def opaque(image: Image.Image, colour: str = "white") -> Image.Image:
    """RGB, with `colour` behind any transparency."""
    if image.mode != "RGBA":
        return image
    ground = Image.new("RGB", image.size, colour)
    ground.paste(image, mask=image)
    return ground


def to_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()


def to_image(pixels: Tensor) -> Image.Image:
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def to_bytes(pixels: Tensor) -> Tensor:
    return (pixels * 255).round().clamp(0, 255).to(torch.uint8)


def fitted(image: Image.Image, height: int, width: int) -> Tensor:
    """8-bit RGB of this shape: resized, never cropped."""
    return to_tensor(opaque(image).resize((width, height), Image.Resampling.BICUBIC))


def read_picture(path: Path) -> Tensor:
    return to_tensor(open_picture(path))


def write_picture(path: Path, pixels: Tensor) -> None:
    write_image(path, to_image(pixels))


def write_image(path: Path, image: Image.Image) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"{path} must be a .png: a lossy format would undo the attack")
    with atomic_file(path) as draft:
        image.save(draft, compress_level=1, icc_profile=None)


def premultiplied(patches: Tensor) -> Tensor:
    return torch.cat([patches[:, :3] * patches[:, 3:], patches[:, 3:]], dim=1)


def straight(patches: Tensor) -> Tensor:
    """Undo `premultiplied`."""
    colour = patches[:, :3] / patches[:, 3:].clamp_min(1e-4)
    return torch.cat([colour, patches[:, 3:]], dim=1).clamp(0, 1)


def on_white(patches: Tensor) -> Tensor:
    return patches[:, :3] * patches[:, 3:] + 1 - patches[:, 3:]


def resized(patches: Tensor, size: int) -> Tensor:
    """RGBA patches at another size, by box-averaging premultiplied colour."""
    if size == patches.shape[-1]:
        return patches
    mode = "area" if size < patches.shape[-1] else "bilinear"
    return straight(F.interpolate(premultiplied(patches), size=size, mode=mode))


def greyed(pixels: Tensor) -> Tensor:
    """The same channels, with red, green and blue replaced by their luma (ITU-R 601)."""
    luma = 0.299 * pixels[:, :1] + 0.587 * pixels[:, 1:2] + 0.114 * pixels[:, 2:3]
    return torch.cat([luma, luma, luma, pixels[:, 3:]], dim=1)


def sheet(patches: Tensor, columns: int = 10) -> Tensor:
    """Patches side by side in one picture. Spare cells are transparent."""
    strips = [torch.cat(list(row), dim=2) for row in patches.split(columns)]
    return torch.cat([F.pad(strip, (0, strips[0].shape[2] - strip.shape[2])) for strip in strips], dim=1)
