"""Clips of song from the bird recordings, or from synthesised ones."""

from pathlib import Path

import torch

from bugfool.core.errors import InputError
from bugfool.datasets import birds
from bugfool.datasets.standins import synthesis
from bugfool.generators.chirps import clips_from_all, song_clips
from bugfool.steps.stored import write_items
from bugfool.steps.workspace import Workspace


def run(work: Workspace, data: Path | None) -> None:
    if data is None:
        return write_items(
            work.folder, torch.cat([song_clips(r) for r in torch.from_numpy(synthesis.birdsong(120))])
        )
    with birds.recordings(data) as paths:
        clips, rejected = clips_from_all(paths)
    for path, reason in rejected.items():
        print(f"left out {path.name}: {reason}")
    if not len(clips):
        raise InputError(f"no song was found in {data}")
    return write_items(work.folder, clips)
