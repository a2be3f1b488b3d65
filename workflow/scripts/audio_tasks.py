"""The paper's two clips, then each testing "yes" and "no" that the model gets right."""

from bugfool.workflow.job import running

from pathlib import Path

import torch

from bugfool.core.files import write_json
from bugfool.core.sound import FULL_SCALE, RATE, open_sound, padded, to_int16, write_sound
from bugfool.datasets import speech_commands
from bugfool.datasets.paper_inputs import WORDS
from bugfool.datasets.speech_commands import LABELS
from bugfool.datasets.standins import synthesis
from bugfool.workflow.data import fetched
from bugfool.workflow.speech import load_classifier
from bugfool.workflow.stored import write_tasks

with running(snakemake) as job:
    if job.recipe["real_data"]:
        split = speech_commands.read_split(fetched(job.input.words), "test")
        first = [
            to_int16(padded(open_sound(fetched(job.input.paper_clips) / f"{w}.wav"), RATE)) for w in WORDS
        ]
    else:
        split, first = synthesis.words("test", 120), []
    clips, classes = map(torch.from_numpy, split)
    right = load_classifier(job).classify(clips / FULL_SCALE).argmax(dim=1) == classes
    spoken = torch.isin(classes, torch.tensor([LABELS.index(word) for word in WORDS]))

    tasks = {f"{number:03}.wav": clip for number, clip in enumerate([*first, *clips[right & spoken]])}
    for name, clip in tasks.items():
        write_sound(job.folder / name, clip)
    write_tasks(job, list(tasks), [LABELS.index("stop")] * len(tasks))
    write_json(Path(job.output.metrics), {"accuracy": right.double().mean().item(), "tested_on": len(clips)})
