"""The natural share of one run's chirps, beside that of noise, and how loud they are."""

from pathlib import Path

import pandas as pd
import torch

from bugfool.analysis.song_naturalness import song_judge
from bugfool.attack.result import Result
from bugfool.core.device import seeded
from bugfool.core.sound import decibels_above
from bugfool.steps.per_run import analyse
from bugfool.steps.stored import read_items
from bugfool.steps.workspace import Workspace


def run(work: Workspace, attack: Path, chirps: Path) -> None:
    def measure(result: Result) -> pd.DataFrame:
        patches = result.examples.patches.float()
        natural_share = song_judge(read_items(chirps), result.overlay.size)
        with seeded(0):
            noise = torch.randn_like(patches) * patches.square().mean(dim=1, keepdim=True).sqrt()
        row = {
            "natural_share": natural_share(patches),
            "noise_natural_share": natural_share(noise),
            "snr": decibels_above(result.overlay.scenes, patches).median().item(),
        }
        return pd.DataFrame([row])

    analyse(work, attack, measure)
