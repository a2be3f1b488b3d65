"""bugfool apply"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bugfool.cli import options


def apply(
    patch: Annotated[Path, Argument(help="A square picture, such as a result's patches/0000.png.")],
    image: Annotated[Path, Argument(help="The picture to paste it on.")],
    x: Annotated[float, Option(help="The patch's centre, in pixels from the left.")],
    y: Annotated[float, Option(help="The patch's centre, in pixels from the top.")],
    out: Annotated[Path, Option(metavar="FILE", help="The PNG file to write.")],
    angle: Annotated[float, Option(metavar="DEGREES", help="Anticlockwise.")] = 0,
    replace: options.ReplaceFile = False,
) -> None:
    """Paste a patch on a picture, exactly as an attack does."""
    from bugfool.api import apply_patch

    apply_patch(patch, image, x, y, angle, out=out, replace=replace)
