"""A saved patch: pasted on any picture, or printed at the size that it has in the real scene."""

import math
from pathlib import Path

import torch
from PIL import Image

from bugfool.analysis.printout import Printout
from bugfool.api.inputs import PathLike, Picture, as_image, check_new_file
from bugfool.attack.mix import Mix
from bugfool.attack.paste import Paste
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file
from bugfool.core.framing import Framing
from bugfool.core.pictures import opaque, to_image, to_tensor, write_image
from bugfool.results.record import Result
from bugfool.results.store import read_result

_SCENE_SIDES = (10, 1_000_000)  # mm; less is surely metres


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


def print_patch(
    folder: PathLike,
    scene_width: float,
    out: PathLike,
    *,
    scene_height: float | None = None,
    example: int = 0,
    paper: str = "a4",
    replace: bool = False,
) -> Printout:
    """Write the patch to cut out, and a guide to its place. Printing was never tried on paper.

    Args:
        folder: A saved result.
        scene_width: The real width of what its input.png shows, in millimetres.
        out: The PDF file to write.
        scene_height: The real height, which is needed only for a squashed input with no photos/.
        example: Which example, from 0.
        paper: "a4" or "letter".
        replace: Whether to replace `out` if it exists.
    """
    from bugfool.figures.printing import as_pdf  # matplotlib is slow to import

    least, most = _SCENE_SIDES
    for name, side in {"width": scene_width, "height": scene_height}.items():
        if side is not None and not least <= side <= most:
            raise InputError(f"the scene's {name} is in millimetres, from {least} to {most:,}, not {side:g}")
    check_new_file(Path(out), ".pdf", replace)
    result = read_result(Path(folder))
    if isinstance(result.overlay, Mix):
        raise InputError(f"{folder} holds sound, which cannot be printed")
    if not (count := result.record.examples):
        raise InputError(f"{folder} holds no example to print: it is {result.record.status}")
    if not 0 <= example < count:
        raise InputError(f"there is no example {example}: {folder} holds 0 to {count - 1}")
    scene = scene_width, scene_height or scene_width * _height_over_width(result, example)
    printout = Printout.of(result, example, scene)
    content = as_pdf(printout, paper)
    with refusing(f"cannot write {out}", OSError), atomic_file(Path(out)) as draft:
        draft.write_bytes(content)
    return printout


def _height_over_width(result: Result, example: int) -> float:
    """Of the part of the real scene that the model gets."""
    height, width = result.overlay.clean.shape[-2:]
    framing = Framing(**result.record.model.get("framing", {}))  # format 1 always squashed
    if not framing.squash:
        return height / width
    if not result.photos:
        raise InputError(
            "input.png was squashed to fit the model, and with no photos/ the scene's proportions are "
            "unknown; give the real height of what it shows too, with --scene-height"
        )
    left, top, right, bottom = framing.box(result.photos[example]().size, (width, height))
    return (bottom - top) / (right - left)
