"""Mixing a sound into a clip."""

from pathlib import Path

import torch
from torch import Tensor

from bugfool.attack.overlay import Overlay
from bugfool.core.sound import FULL_SCALE, RATE, read_sound, to_int16, within_full_scale, write_sound


class Mix(Overlay):
    """A pose is the sample at which the patch starts. A mix that would clip is turned down whole."""

    pose_names = ("start",)
    suffix = ".wav"

    def __init__(self, clean: Tensor, size: int, rate: int = RATE) -> None:
        super().__init__(clean, size)
        self.rate = rate

    def forward(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        positions = poses.long() + torch.arange(self.size, device=poses.device)
        mixed = self.decode(self.clean[input_ids]).scatter_add(1, positions, patches)
        return within_full_scale(mixed)

    def poses(self, normalised: Tensor) -> Tensor:
        return ((normalised.clamp(-1, 1) + 1) / 2 * (self.clean.shape[1] - self.size)).round()

    def start(self) -> Tensor:
        """Centred on the speech: a logarithmic spectrum is most sensitive in silence, to no purpose."""
        energy = self.decode(self.clean).square().sum(0)
        centre = (energy * torch.arange(len(energy))).sum() / energy.sum()
        return ((2 * centre - len(energy)) / max(1, len(energy) - self.size)).clamp(-1, 1)[None]

    def encode(self, values: Tensor) -> Tensor:
        return to_int16(values)

    def decode(self, stored: Tensor) -> Tensor:
        return stored / FULL_SCALE

    def write(self, path: Path, stored: Tensor) -> None:
        write_sound(path, stored, self.rate)

    def read(self, path: Path) -> Tensor:
        return read_sound(path)
