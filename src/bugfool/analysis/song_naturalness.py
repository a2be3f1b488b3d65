"""The judge for sound: the nearest-neighbour rule, on an embedding of texture."""

from collections.abc import Callable

import torch
from torch import Tensor
from torchaudio.transforms import MelSpectrogram

from bugfool.analysis.neighbours import FEWEST_ITEMS, Neighbours, split
from bugfool.core.device import seeded
from bugfool.core.sound import RATE
from bugfool.generators.songs import cropped

_RANGE_DECIBELS = 50
_MOST_REAL = 1500


def song_embeddings(sounds: Tensor, rate: int) -> Tensor:
    """For each of 32 mel bands: its level, its spread and its speed of change.

    Levels are relative to the sound's own peak, so loudness plays no part.
    """
    spectrogram = MelSpectrogram(rate, n_fft=512, hop_length=128, n_mels=32, f_max=min(rate, RATE) / 2)
    power = spectrogram(sounds.float())
    relative = power / power.amax(dim=(1, 2), keepdim=True).clamp_min(1e-20)
    levels = 10 * relative.clamp_min(10 ** (-_RANGE_DECIBELS / 10)).log10()
    # Centred on the middle of the range: song lies mostly below it, and steady noise above.
    level = levels.mean(dim=2) + _RANGE_DECIBELS / 2
    return torch.cat([level, 4 * levels.std(dim=2), 2 * levels.diff(dim=2).abs().mean(dim=2)], dim=1)


def song_judge(clips: Tensor, samples: int, rate: int = RATE) -> Callable[[Tensor], Tensor] | None:
    """Says whether each sound passes for a crop of these clips. There is none if the clips are too few."""
    if len(clips) < FEWEST_ITEMS:
        return None
    with seeded(0):
        chosen = clips[torch.randperm(len(clips))[:_MOST_REAL]]
        judge = Neighbours.of(*split(song_embeddings(cropped(chosen, samples, rate), rate)))
    return lambda sounds: judge.passes(song_embeddings(sounds, rate))
