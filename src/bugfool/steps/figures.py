"""Draw every figure and the report. `python -m bugfool.steps.figures RESULTS` redraws them."""

import sys
from pathlib import Path

from bugfool.core.errors import InputError
from bugfool.figures.report import write_report
from bugfool.steps.workspace import Workspace


def run(work: Workspace, tables: Path) -> None:
    write_report(tables.parent)


if __name__ == "__main__":
    try:
        write_report(Path(sys.argv[1]))
    except InputError as error:
        sys.exit(f"error: {error}")
