"""bugfool print. A module of that name would hide the built-in from its package."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from bugfool.cli import options


def print_patch(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a result.")],
    scene_width: Annotated[
        float,
        Option(
            metavar="MM",
            help="The real width of what input.png shows, from its left edge to its right, measured on the "
            "surface that the patch goes on. The model's crop may make that less than your photograph shows.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The PDF file to write.")],
    scene_height: Annotated[
        float | None,
        Option(metavar="MM", help="Its real height. Needed only for a squashed input with no photos/."),
    ] = None,
    example: Annotated[int, Option(metavar="N", help="Which example, from 0 as in patches/0000.png.")] = 0,
    paper: Annotated[
        Literal["a4", "letter"], Option(case_sensitive=False, help="The size of a page.")
    ] = "a4",
    replace: options.ReplaceFile = False,
) -> None:
    """Write a patch at its real size, with a guide to its place. Printing was simulated, never tried."""
    from bugfool import api

    printout = api.print_patch(
        folder, scene_width, out, scene_height=scene_height, example=example, paper=paper, replace=replace
    )
    print(*printout.directions(), printout.warning(), f"wrote {out}: print it at 100%", sep="\n")
