"""Cut the moths out of their photographs. Without photographs, sample the shipped generator."""

from pathlib import Path

import pandas as pd

from bugfool.core.device import seeded
from bugfool.core.errors import InputError
from bugfool.core.tables import write_table
from bugfool.datasets import moths
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import own_samples
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.steps.stored import write_items
from bugfool.steps.workspace import Workspace

_FEWEST = 200
_STAND_INS = 64


def run(work: Workspace, photographs: Path | None) -> None:
    if photographs is None:
        with seeded(0, work.device):
            return write_items(
                work.folder, own_samples(load_generator(SHIPPED_GENERATOR, work.device), _STAND_INS)
            )
    with moths.photographs(photographs) as paths:
        cutouts, rejected = cut_out_all(paths, moths=True)
    if len(cutouts) < _FEWEST:
        other = "eu" if photographs.name == moths.COSTA_RICA.name else "costa_rica"
        raise InputError(
            f"only {len(cutouts)} of the {len(paths)} photographs in {photographs} could be cut out, and "
            f"training needs {_FEWEST}; set `moths: {other}` in params.yaml to use the other data set"
        )
    rows = [("/".join(path.parts[-2:]), reason) for path, reason in rejected.items()]
    write_table(work.folder / "rejected.csv", pd.DataFrame(rows, columns=["photograph", "reason"]))
    return write_items(work.folder, cutouts)
