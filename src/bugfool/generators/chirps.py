"""Recordings to clips of song."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F
from torchaudio.functional import highpass_biquad

from bugfool.core.errors import InputError
from bugfool.core.sound import RATE, open_sound, padded, to_int16
from bugfool.generators.wavegan import SAMPLES

_FRAME = 256
_RUMBLE_BELOW = 100  # Hz
_ABOVE_BACKGROUND = 10 ** (6 / 10)
_BELOW_LOUDEST = 10 ** (-25 / 10)


def clips_from_all(paths: Sequence[Path]) -> tuple[Tensor, dict[Path, str]]:
    """16-bit clips from the recordings that hold song, and the reason for each that does not."""
    clips, rejected = [torch.zeros(0, SAMPLES, dtype=torch.int16)], {}
    for path in paths:
        try:
            clips.append(song_clips(open_sound(path)))
        except InputError as error:
            rejected[path] = str(error)
    return torch.cat(clips), rejected


def song_clips(recording: Tensor) -> Tensor:
    """Clips at full scale, each centred on a stretch that stands out from the background."""
    song = highpass_biquad(padded(recording, max(len(recording), SAMPLES)), RATE, _RUMBLE_BELOW)
    frames = F.avg_pool1d(song.square()[None], _FRAME)
    span = SAMPLES // _FRAME
    power = F.avg_pool1d(frames, span // 4 + 1, 1, span // 8)[0]
    if power.max() < 1e-10:
        raise InputError("the recording is silent")
    # A steady sound has no background to stand out from, and gives its loudest clip only.
    floor = torch.maximum(frames.quantile(0.2) * _ABOVE_BACKGROUND, power.max() * _BELOW_LOUDEST)
    floor = torch.minimum(floor, power.max())
    clips = []
    while power.max() >= floor:
        peak = int(power.argmax())
        start = min(max(0, peak * _FRAME - SAMPLES // 2), len(song) - SAMPLES)
        clip = song[start : start + SAMPLES]
        clips.append(clip / clip.abs().max())
        power[max(0, peak - span * 3 // 4) : peak + span * 3 // 4] = 0
    return to_int16(torch.stack(clips))
