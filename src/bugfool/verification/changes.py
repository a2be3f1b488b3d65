"""Fixed, everyday changes to an input. Each takes and gives stored values."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.core.framing import Framing
from bugfool.core.jpeg import through_jpeg
from bugfool.core.pictures import fitted, to_bytes, to_image
from bugfool.core.sound import FULL_SCALE, padded, resampled, to_int16
from bugfool.transforms.room import through_vorbis

Change = Callable[[Tensor], Tensor]


def picture_changes() -> dict[str, Change]:
    def halved_and_back(picture: Tensor) -> Tensor:
        return fitted(to_image(picture).reduce(2), *picture.shape[1:])

    def shifted(picture: Tensor, pixels: int) -> Tensor:
        """Right and down, with the edge repeated."""
        return F.pad(picture, (pixels, -pixels, pixels, -pixels), mode="replicate")

    def cropped(picture: Tensor, share: float) -> Tensor:
        image = to_image(picture)
        return Framing(share)(image, image.size)

    return {
        "JPEG, quality 75": partial(through_jpeg, quality=75),
        "half size and back": halved_and_back,
        "20% darker": lambda picture: to_bytes(picture / 255 * 0.8),
        "20% brighter": lambda picture: to_bytes(picture / 255 * 1.2),
        "shifted by 1 px": partial(shifted, pixels=1),
        "shifted by 5%": lambda picture: shifted(picture, round(0.05 * min(picture.shape[1:]))),
        "cropped to 87.5%": partial(cropped, share=0.875),
        "cropped to 75%": partial(cropped, share=0.75),
    }


def sound_changes(rate: int) -> dict[str, Change]:
    def ogg(sound: Tensor) -> Tensor:
        return to_int16(padded(through_vorbis(sound / FULL_SCALE, rate)[: len(sound)], len(sound)))

    def halved_and_back(sound: Tensor) -> Tensor:
        halved = resampled(sound / FULL_SCALE, rate, rate / 2)
        return to_int16(resampled(halved, rate / 2, rate)[: len(sound)])

    def echoed(sound: Tensor) -> Tensor:
        """Always the same room, whose tail is 6 dB below the direct sound."""
        length = len(sound)
        noise = torch.randn(length, generator=torch.Generator().manual_seed(0))
        response = 0.5 * F.normalize(noise * 10 ** (-3 * torch.arange(length) / rate / 0.4), dim=0)
        response[0] = 1
        spectra = torch.fft.rfft(torch.stack([sound / FULL_SCALE, response / response.norm()]), 2 * length)
        return to_int16(torch.fft.irfft(spectra.prod(dim=0))[:length])

    return {
        "Ogg Vorbis": ogg,
        "half rate and back": halved_and_back,
        "6 dB quieter": lambda sound: to_int16(sound / FULL_SCALE / 2),
        "20 ms later": lambda sound: F.pad(sound, (round(0.02 * rate), 0))[: len(sound)],
        "echo, RT60 0.4 s": echoed,
    }
