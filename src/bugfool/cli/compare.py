"""bugfool compare"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bugfool.cli import options


def compare(
    audits: Annotated[list[Path], Argument(metavar="AUDIT...", help="The folders of two or more audits.")],
    out: Annotated[Path, Option(metavar="FILE", help="The .html file to write.")],
    replace: options.ReplaceFile = False,
) -> None:
    """Put audits of the same inputs side by side on one page."""
    from bugfool import api

    table = api.compare(audits, out, replace=replace)
    print(table.to_string(index=False, float_format="{:.1%}".format, na_rep="-"), f"page: {out}", sep="\n")
