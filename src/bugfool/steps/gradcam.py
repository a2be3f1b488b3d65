"""The clean picture's Grad-CAM, and how much of it lies under one run's patches."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bugfool.analysis.gradcam import grad_cam, mass_under_patches
from bugfool.attack.result import Result
from bugfool.steps.per_run import analyse
from bugfool.steps.picture_models import load_model
from bugfool.steps.workspace import Workspace


def run(work: Workspace, attack: Path, model: dict[str, Any]) -> None:
    def measure(result: Result) -> pd.DataFrame:
        cam = grad_cam(load_model(**model, device=work.device), result.overlay.scenes[0] / 255)
        np.savez_compressed(work.folder / "map.npz", map=(cam / cam.max().clamp_min(1e-30)).half().numpy())
        return pd.DataFrame([mass_under_patches(result, cam)])

    analyse(work, attack, measure)
