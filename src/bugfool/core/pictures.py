"""Pictures in and out. In memory they are channels-first tensors, 8-bit or in [0, 1]."""

import re
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file

_HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
if _READS_HEIC := bool(find_spec("pillow_heif")):  # an extra, because its wheel is under the GPL
    import_module("pillow_heif").register_heif_opener()

# Pillow knows these formats too, but cannot decode them by itself.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "PALM", "PDF", "WMF"}
PICTURE_SUFFIXES = _HEIC_SUFFIXES | {
    suffix for suffix, kind in Image.registered_extensions().items() if kind.upper() not in _NOT_PICTURES
}
MAX_PIXELS = 110_000_000


def open_picture(source: Path) -> Image.Image:
    """The picture upright and 8-bit: RGBA if it has transparency, else RGB."""
    if source.suffix.lower() in _HEIC_SUFFIXES and not _READS_HEIC:
        raise InputError(
            f'{source} is HEIC, which needs an extra: run pip install ".[heic]" in your clone of bugfool'
        )
    unreadable = (OSError, EOFError, RuntimeError, SyntaxError, ValueError, Image.DecompressionBombError)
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
    # Pillow keeps the high byte of 16-bit colour, and only the arguments of its decoder show that.
    halved = any(re.search(r";16[BLN]|\b65535\b", str(tile.args)) for tile in getattr(image, "tile", ()))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = _scaled_to_8_bits(np.asarray(image))
    elif halved:
        _check_fills_16_bits(int(np.asarray(image.convert("RGB")).max(initial=1)) * 256 - 1)
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _scaled_to_8_bits(levels: np.ndarray) -> Image.Image:
    """Pillow would clip 16-bit grey at 255, not scale it."""
    low, top = int(levels.min()), int(levels.max())
    if low < 0 or top > 65535:
        raise InputError(
            f"a picture with levels from {low} to {top} has no fixed white level; save it with 8 bits"
        )
    if top:
        _check_fills_16_bits(top)
    return Image.fromarray((levels / np.float32(257)).round().astype(np.uint8))


def _check_fills_16_bits(top: int) -> None:
    """Sensors of 8 to 14 bits are often stored unscaled, and the file does not say what is white."""
    if top.bit_length() <= 14:
        raise InputError(
            f"the picture uses only {top.bit_length()} of its 16 bits, so it would be read as nearly black; "
            "scale it as your model's loader does, and save it with 8 bits"
        )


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
    return (pixels.detach() * 255).round_().clamp_(0, 255).to(torch.uint8)


def fitted(image: Image.Image, height: int, width: int) -> Tensor:
    """8-bit RGB of this shape: resized, never cropped."""
    return to_tensor(opaque(image).resize((width, height), Image.Resampling.BICUBIC))


def read_picture(path: Path) -> Tensor:
    return to_tensor(open_picture(path))


def write_picture(path: Path, pixels: Tensor) -> None:
    write_image(path, to_image(pixels))


def write_image(path: Path, image: Image.Image) -> None:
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
