"""The natural share and the variety of one run's patches."""

from functools import cache
from pathlib import Path

import pandas as pd

from bugfool.analysis.naturalness import natural_picture_share, picture_embedder, stored_references
from bugfool.analysis.variety import variety
from bugfool.attack.result import Result
from bugfool.core.weights import load_tensors
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR
from bugfool.steps.per_run import analyse
from bugfool.steps.workspace import WEIGHTS, Workspace

_embedder = cache(picture_embedder)


def run(work: Workspace, attack: Path, embedder: Path, judge: Path | None) -> None:
    def measure(result: Result) -> pd.DataFrame:
        references = (
            load_tensors(judge / WEIGHTS, "judge")[0] if judge else stored_references(SHIPPED_GENERATOR)
        )
        patches = result.examples.patches
        share = natural_picture_share(patches, references, _embedder(work.device, embedder / WEIGHTS))
        return pd.DataFrame([{"natural_share": share, **variety(patches)}])

    analyse(work, attack, measure)
