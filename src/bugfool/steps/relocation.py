"""One run's patches at fresh random places."""

from pathlib import Path
from typing import Any

from bugfool.analysis.relocation import relocate
from bugfool.steps.per_run import analyse
from bugfool.steps.picture_models import load_model
from bugfool.steps.workspace import Workspace


def run(work: Workspace, attack: Path, model: dict[str, Any], examples: int) -> None:
    analyse(work, attack, lambda result: relocate(result, load_model(**model, device=work.device), examples))
