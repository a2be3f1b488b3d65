"""The natural share of one run's chirps, beside that of noise, and how loud they are."""

from bugfool.workflow.job import running

from pathlib import Path

import pandas as pd
import torch

from bugfool.analysis.neighbours import share
from bugfool.analysis.song_naturalness import song_judge
from bugfool.core.device import seeded
from bugfool.core.sound import decibels_above
from bugfool.core.tables import write_table
from bugfool.workflow.stored import (
    read_items,
    runs_with_examples,
)

with running(snakemake) as job:
    rows = []
    for run, result in runs_with_examples([job.input.result]):
        songs, judge = (
            result.examples.patches.float(),
            song_judge(read_items(job.input.chirps), result.overlay.size),
        )
        with seeded(0):
            noise = torch.randn_like(songs) * songs.square().mean(dim=1, keepdim=True).sqrt()
        snr = decibels_above(result.overlay.clean, songs).median().item()
        rows.append((run, *(share(judge(sounds)) if judge else None for sounds in (songs, noise)), snr))
    columns = ["run", "natural_share", "noise_natural_share", "snr"]
    write_table(Path(job.output.table), pd.DataFrame(rows, columns=columns))
