"""The commands that write a single file: apply, print, compare and train."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from bugfool.cli import options
from bugfool.cli.reporting import list_left_out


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
    from bugfool.cli.library import api

    api.apply_patch(patch, image, x, y, angle, out=out, replace=replace)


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
    from bugfool.cli.library import api

    printout = api.print_patch(
        folder, scene_width, out, scene_height=scene_height, example=example, paper=paper, replace=replace
    )
    print(*printout.directions(), printout.warning(), f"wrote {out}: print it at 100%", sep="\n")


def compare(
    audits: Annotated[list[Path], Argument(metavar="AUDIT...", help="The folders of two or more audits.")],
    out: Annotated[Path, Option(metavar="FILE", help="The .html file to write.")],
    replace: options.ReplaceFile = False,
) -> None:
    """Put audits of the same inputs side by side on one page."""
    from bugfool.cli.library import api

    table = api.compare(audits, out, replace=replace)
    print(table.to_string(index=False, float_format="{:.1%}".format, na_rep="-"), f"page: {out}", sep="\n")


def train(
    folder: Annotated[Path, Argument(help="Photographs of one object each, or transparent PNGs.")],
    out: Annotated[Path, Option(metavar="FILE", help="The .safetensors file to write.")],
    steps: Annotated[int | None, Option(help="Default: 600 on a CPU, 8,400 on CUDA.")] = None,
    judge: options.Judge = True,
    seed: options.Seed = 0,
    device: options.Device = None,
    replace: options.ReplaceFile = False,
) -> None:
    """Train a generator of any kind of object, for use as --disguise."""
    from bugfool.cli.library import api

    trained = api.train_disguise(
        folder, out, steps=steps, seed=seed, device=device, judge=judge, replace=replace
    )
    list_left_out(trained.left_out)
    print(f"trained on {trained.cutouts} cut-outs: {out}")
    print(f"cut-outs above, samples below: {trained.preview}")
