"""bugfool train"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bugfool.cli import options
from bugfool.cli.reporting import list_left_out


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
    from bugfool.api import train_disguise

    trained = train_disguise(folder, out, steps=steps, seed=seed, device=device, judge=judge, replace=replace)
    list_left_out(trained.left_out)
    print(f"trained on {trained.cutouts} cut-outs: {out}")
    print(f"cut-outs above, samples below: {trained.preview}")
