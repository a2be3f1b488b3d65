"""Train the speech network on Speech Commands, or on synthesised words."""

from bugfool.workflow.job import running

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bugfool.classifiers.speech import KIND, SpeechNet
from bugfool.core.jitter import uniform
from bugfool.core.sound import FULL_SCALE, RATE
from bugfool.core.weights import save_tensors
from bugfool.datasets import speech_commands
from bugfool.datasets.standins import synthesis
from bugfool.workflow.data import fetched
from bugfool.workflow.supervised import Split, train_and_test


def split(name: str) -> Split:
    if not real_data:
        return synthesis.words(name, 360 if name == "train" else 120)
    clips, classes = speech_commands.read_split(fetched(job.input.words), name)
    # The data set has no clips of silence; the background is added to these below.
    silences = len(clips) // 11 if name == "train" else 0
    return np.pad(clips, ((0, silences), (0, 0))), np.pad(classes, (0, silences))


def augmented(clips: Tensor) -> Tensor:
    """As TensorFlow's tutorial trains: shifted by up to 100 ms, over quiet background noise."""
    shifted = (clips / FULL_SCALE).roll(int(torch.randint(-1600, 1601, ())), dims=1)
    return shifted + uniform(shifted, 0, 0.1) * background[torch.randint(len(background), (len(clips),))]


with running(snakemake) as job:
    real_data = job.recipe["real_data"]
    noise = (
        speech_commands.read_noise(fetched(job.input.words)) if real_data else np.zeros((1, RATE), np.int16)
    )
    background = torch.from_numpy(noise).to(job.device) / FULL_SCALE
    network = train_and_test(job, partial(SpeechNet, job.recipe["width"]), split, augmented, FULL_SCALE, 1e-3)
    save_tensors(Path(job.output.model), KIND, network.state_dict())
