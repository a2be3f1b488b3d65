"""Clips of song from the bird recordings, or from synthesised ones."""

from bugfool.workflow.job import running

import torch

from bugfool.core.errors import InputError
from bugfool.datasets import birds
from bugfool.datasets.standins import synthesis
from bugfool.generators.chirps import clips_from_all, song_clips
from bugfool.workflow.data import fetched
from bugfool.workflow.stored import write_items

with running(snakemake) as job:
    if job.recipe["real_data"]:
        with birds.recordings(fetched(job.input.recordings)) as paths:
            clips, rejected = clips_from_all(paths)
        for path, reason in rejected.items():
            print(f"left out {path.name}: {reason}")
    else:
        clips = torch.cat([song_clips(song) for song in torch.from_numpy(synthesis.birdsong(120))])
    if not len(clips):
        raise InputError("no song was found in the recordings")
    write_items(job.output.chirps, clips)
