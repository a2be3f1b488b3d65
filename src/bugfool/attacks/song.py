"""A song behind a word: its length, its loudness, and the gain that an attack may give it.

A gain adds no sound that the bird did not make. Added noise would work sooner, but the bird
would then be a mere decoy for a faint hiss.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.attack.task import Task
from bugfool.classifiers.base import SoundClassifier

MAX_DECIBELS = 12
CELLS = (33, 32)
FFT, _HOP = 512, 128


def song_length(classifier: SoundClassifier) -> int:
    """Most of the clip, up to a second: it reaches the quiet around a word, and can move."""
    return min(classifier.shape[0] * 7 // 8, classifier.rate)


def song_norms(task: Task, snr: float) -> Tensor:
    """The Euclidean length of a song that lies `snr` decibels below each clip."""
    return task.overlay.decode(task.overlay.clean).norm(dim=1) / 10 ** (snr / 20)


def at_level(songs: Tensor, norm: Tensor | float) -> Tensor:
    return norm * F.normalize(songs, dim=1)


def with_gain(songs: Tensor, cells: Tensor) -> Tensor:
    """Each song under its own cells, which run from -1 to 1, and scaled to a Euclidean length of 1."""
    window = torch.hann_window(FFT, device=songs.device)
    spectra = torch.stft(songs, FFT, _HOP, window=window, return_complex=True)
    gains = F.interpolate(cells, spectra.shape[1:], mode="bilinear", align_corners=True)[:, 0]
    # Overlap and add by hand: torch.istft syncs with the host to check its window.
    frames = torch.fft.irfft(spectra * 10 ** (MAX_DECIBELS / 20 * gains), dim=1)
    length = FFT + _HOP * (frames.shape[2] - 1)
    joined = F.fold(frames * window[:, None], (1, length), (1, FFT), stride=(1, _HOP))
    return F.normalize(joined[:, 0, 0, FFT // 2 : FFT // 2 + songs.shape[1]], dim=1)
