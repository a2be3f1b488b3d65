"""The target's confidence as one run's first patch moves over the picture."""

from pathlib import Path
from typing import Any

from bugfool.analysis.heatmap import confidence_map
from bugfool.steps.per_run import analyse
from bugfool.steps.picture_models import load_model
from bugfool.steps.workspace import Workspace


def run(work: Workspace, attack: Path, model: dict[str, Any], stride: int) -> None:
    analyse(
        work, attack, lambda result: confidence_map(result, load_model(**model, device=work.device), stride)
    )
