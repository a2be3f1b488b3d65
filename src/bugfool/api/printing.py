"""A saved patch as a PDF, at the size that it has in the real scene."""

from pathlib import Path

from bugfool.analysis.printout import Printout
from bugfool.api.inputs import PathLike, check_new_file
from bugfool.attack.mix import Mix
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file
from bugfool.core.framing import Framing
from bugfool.results.record import Result
from bugfool.results.store import read_result

_SCENE_SIDES = (10, 1_000_000)  # mm; less is surely metres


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
