"""Pasting a saved patch on any picture."""

import math
from pathlib import Path

import torch
from PIL import Image

from bugfool.api.inputs import PathLike, Picture, as_image, check_new_file
from bugfool.attack.paste import Paste
from bugfool.core.errors import InputError, refusing
from bugfool.core.pictures import opaque, to_image, to_tensor, write_image


def apply_patch(
    patch: Picture,
    image: Picture,
    x: float,
    y: float,
    angle: float = 0.0,
    *,
    out: PathLike | None = None,
    replace: bool = False,
) -> Image.Image:
    """Paste a square `patch` on an `image`, exactly as an attack does.

    Its centre goes to (`x`, `y`), in pixels from the top left. It turns `angle` degrees anticlockwise.
    `out` is a PNG file to write, and `replace` says whether it may exist already.
    """
    if out is not None:
        check_new_file(Path(out), ".png", replace)
    layer, picture = as_image(patch).convert("RGBA"), opaque(as_image(image))
    size, extent = layer.width, f"{picture.width} x {picture.height}"
    if layer.height != size:
        raise InputError(f"a patch must be square, not {layer.width} x {layer.height}")
    if size > min(picture.size):
        raise InputError(f"a patch of {size} px does not fit in a picture of {extent}")
    if not (0 <= x <= picture.width and 0 <= y <= picture.height and math.isfinite(angle)):
        raise InputError(f"x {x:g}, y {y:g}, angle {angle:g} is no place in a picture of {extent}")

    # Only the surroundings become floats: a large photograph would take gigabytes.
    left, top = int(x) - size, int(y) - size
    window = to_tensor(picture.crop((left, top, left + 2 * size + 1, top + 2 * size + 1)))
    pose = torch.tensor([[x - left, y - top, angle]], dtype=torch.float32)
    pasted = Paste(window[None], size).render(torch.tensor([0]), to_tensor(layer)[None], pose)
    picture.paste(to_image(pasted[0]), (left, top))
    if out is not None:
        with refusing(f"cannot write {out}", OSError):
            write_image(Path(out), picture)
    return picture
