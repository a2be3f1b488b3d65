"""Transformations of a sound: what software does to it, and what a loudspeaker and a room add."""

import io
from dataclasses import dataclass

import soundfile
import torch
from torch import Tensor

from bugfool.attack.overlay import Overlay
from bugfool.attack.transformations import EXACT, Transformations
from bugfool.core.jitter import uniform
from bugfool.core.sound import padded, resampled, within_full_scale

_SHIFT = 0.05  # seconds
_GAIN = 6.0  # decibels
_RATE_RATIOS = (0.5, 0.689, 1.378, 2.756)  # from 16 kHz: 8, 11.025, 22.05 and 44.1
_CODEC_NOISE = 0.15  # of each coefficient of the spectrogram
_RT60 = (0.1, 0.4)  # seconds
_ECHO_BELOW_DIRECT = (0.0, 10.0)  # decibels
_NOISE_BELOW_SOUND = (30.0, 50.0)
_LOUDSPEAKER = ((100.0, 300.0), (4000.0, 8000.0))  # its lower and upper edge, in Hz


@dataclass(frozen=True)
class Room(Transformations):
    rate: int
    played_aloud: bool

    def simulate(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        sounds = self._recorded(overlay, input_ids, patches, poses)
        ratios = uniform(sounds, _RATE_RATIOS[0], 2)
        sounds = self._filtered(sounds, (self._hertz(sounds) < 0.475 * ratios * self.rate).float())
        return overlay.as_saved(sounds + _codec_noise(sounds.detach()))

    def sample(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        sounds = self._recorded(overlay, input_ids, overlay.decode(patches), poses)
        return overlay.encode(torch.stack([self._transcoded(sound) for sound in sounds]))

    def _recorded(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        if self.played_aloud:
            hertz, (low, high) = self._hertz(patches), (uniform(patches, *edge) for edge in _LOUDSPEAKER)
            band = ((1 + (low / hertz.clamp_min(1)) ** 4) * (1 + (hertz / high) ** 4)).rsqrt()
            patches = self._shifted(self._filtered(patches, band))
        sounds = overlay(input_ids, patches, poses)
        if self.played_aloud:
            sounds = self._with_echo(sounds)
            floor = sounds.detach().std(dim=1, keepdim=True) * 10 ** (
                -uniform(sounds, *_NOISE_BELOW_SOUND) / 20
            )
            sounds = sounds + floor * torch.randn_like(sounds)
        return within_full_scale(self._shifted(sounds) * 10 ** (uniform(sounds, -_GAIN, _GAIN) / 20))

    def _shifted(self, sounds: Tensor) -> Tensor:
        length = sounds.shape[1]
        sources = (
            torch.arange(length, device=sounds.device) + (uniform(sounds, -_SHIFT, _SHIFT) * self.rate).long()
        )
        return sounds.gather(1, sources.clamp(0, length - 1)) * ((sources >= 0) & (sources < length))

    def _with_echo(self, sounds: Tensor) -> Tensor:
        """The direct sound, and a tail of noise that falls by 60 dB in the room's RT60."""
        seconds = torch.arange(sounds.shape[1], device=sounds.device) / self.rate
        tail = torch.randn_like(sounds) * 10 ** (-3 * seconds / uniform(sounds, *_RT60))
        level = 10 ** (-uniform(sounds, *_ECHO_BELOW_DIRECT) / 20)
        response = 1 + torch.fft.rfft(level * tail / tail.norm(dim=1, keepdim=True), 2 * sounds.shape[1])
        return self._filtered(sounds, response / (1 + level**2).sqrt())

    def _hertz(self, sounds: Tensor) -> Tensor:
        return torch.fft.rfftfreq(2 * sounds.shape[1], 1 / self.rate, device=sounds.device)

    def _filtered(self, sounds: Tensor, response: Tensor) -> Tensor:
        """At twice the length, so that nothing wraps round."""
        length = sounds.shape[1]
        return torch.fft.irfft(torch.fft.rfft(sounds, 2 * length) * response)[:, :length]

    def _transcoded(self, sound: Tensor) -> Tensor:
        other_rate = round(self.rate * _RATE_RATIOS[int(torch.randint(len(_RATE_RATIOS), ()))])
        decoded = through_vorbis(resampled(sound, self.rate, other_rate), other_rate)
        return padded(resampled(decoded, other_rate, self.rate)[: len(sound)], len(sound))


def sound_transformations(rate: int) -> dict[str, Transformations]:
    return {"exact": EXACT, "digital": Room("digital", rate, False), "physical": Room("physical", rate, True)}


def through_vorbis(sound: Tensor, rate: int) -> Tensor:
    file = io.BytesIO()
    soundfile.write(file, sound.numpy(), rate, format="OGG")
    file.seek(0)
    return torch.from_numpy(soundfile.read(file, dtype="float32")[0])


def _codec_noise(sounds: Tensor) -> Tensor:
    """A codec hides its error under the sound: in each short frame, noise with that frame's spectrum."""
    frames = padded(sounds, -(-sounds.shape[1] // 256) * 256).unflatten(1, (-1, 256))
    spectra = torch.fft.rfft(frames * torch.hann_window(256, device=sounds.device))
    return torch.fft.irfft(_CODEC_NOISE * spectra.abs() * torch.randn_like(spectra)).flatten(1)[
        :, : sounds.shape[1]
    ]
