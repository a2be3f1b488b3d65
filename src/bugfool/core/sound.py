"""Sound in and out. In memory it is a mono tensor, 16-bit or in [-1, 1]."""

import re
from pathlib import Path

import soundfile
import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file

SOUND_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff"}
RATE = 16_000
FULL_SCALE = 32_768
MAX_SECONDS = 1800


def open_sound(source: Path, rate: int = RATE) -> Tensor:
    """The sound as mono floats at `rate`."""
    from torchaudio.functional import resample  # slow to import, and pictures never need it

    if not source.is_file():
        raise InputError(f"cannot read {source} as sound: no such file")
    with (
        refusing(f"cannot read {source} as sound", OSError, soundfile.SoundFileError),
        soundfile.SoundFile(source) as file,
    ):
        seconds = file.frames / file.samplerate
        if seconds > MAX_SECONDS:
            raise InputError(f"{source} lasts {seconds:.2f} s, past the limit of {MAX_SECONDS:g} s; trim it")
        samples = torch.from_numpy(file.read(dtype="float32", always_2d=True)).mean(dim=1)
        if _is_cut_off(file, len(samples)):
            raise InputError(f"{source} is empty or truncated")
        return resample(samples, file.samplerate, rate)


def _is_cut_off(file: soundfile.SoundFile, frames_read: int) -> bool:
    """libsndfile reads what is left of a cut-off WAV or AIFF, and says so only in its log."""
    stated = re.findall(r"^ *(?:data|SSND) : (\d+) \(should be", file.extra_info, re.MULTILINE)
    # A recorder that streams cannot know the length, and writes a placeholder of 2 GiB or more.
    short = any(0 < int(size) < 0x7FFF0000 for size in stated)
    return short or frames_read <= 0.9 * file.frames  # an MP3's length may be only an estimate


def padded(samples: Tensor, length: int) -> Tensor:
    """Zeros at the end, up to `length`."""
    return F.pad(samples, (0, length - samples.shape[-1]))


def within_full_scale(samples: Tensor) -> Tensor:
    """Turn down what would not fit in 16 bits, so that nothing clips."""
    top = samples.amax(dim=-1, keepdim=True) * FULL_SCALE / (FULL_SCALE - 1)
    return samples / torch.maximum(top, -samples.amin(dim=-1, keepdim=True)).clamp_min(1)


def to_int16(samples: Tensor) -> Tensor:
    return (within_full_scale(samples) * FULL_SCALE).round().to(torch.int16)


def read_sound(path: Path) -> Tensor:
    """The 16-bit samples of a file that bugfool saved, at its own rate."""
    with refusing(f"cannot read {path} as sound", OSError, soundfile.SoundFileError):
        return torch.from_numpy(soundfile.read(path, dtype="int16")[0])


def write_sound(path: Path, samples: Tensor, rate: int = RATE) -> None:
    with atomic_file(path) as draft:
        soundfile.write(draft, samples.numpy(), rate, subtype="PCM_16")


def decibels_above(signal: Tensor, noise: Tensor) -> Tensor:
    """The signal-to-noise ratio, from the total energy of each."""
    return 20 * torch.log10(signal.float().norm(dim=-1) / noise.float().norm(dim=-1))
