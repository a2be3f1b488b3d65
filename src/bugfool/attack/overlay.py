"""What the loop needs from a way of laying a patch over a scene."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor, nn


class Overlay(nn.Module, ABC):
    """Holds the clean inputs (scenes), as stored: 8-bit pictures or 16-bit sounds.

    Placements speak in *units*, from -1 to 1. A *pose* says the same in pixels, degrees or samples.
    """

    pose_names: ClassVar[tuple[str, ...]]
    suffix: ClassVar[str]
    scenes: Tensor

    def __init__(self, scenes: Tensor, size: int) -> None:
        super().__init__()
        self.register_buffer("scenes", scenes)
        self.size = size

    @abstractmethod
    def forward(self, scenes: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """The attacked inputs, as floats, for these scene numbers. Differentiable in `patches`."""

    @abstractmethod
    def poses(self, units: Tensor) -> Tensor: ...

    @abstractmethod
    def encode(self, values: Tensor) -> Tensor:
        """Floats to the integers that a file holds."""

    @abstractmethod
    def decode(self, stored: Tensor) -> Tensor: ...

    @abstractmethod
    def write(self, path: Path, stored: Tensor) -> None: ...

    @abstractmethod
    def read(self, path: Path) -> Tensor: ...

    def as_saved(self, values: Tensor) -> Tensor:
        """Rounded as saving would round them, with the gradient of doing nothing."""
        return values + (self.decode(self.encode(values.detach())) - values).detach()

    def render(self, scenes: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """Stored patches to stored examples."""
        return self.encode(self(scenes, self.decode(patches), poses))

    def random_poses(self, count: int) -> Tensor:
        return self.poses(2 * torch.rand(count, len(self.pose_names), device=self.scenes.device) - 1)

    def only(self, scene: int) -> Self:
        return copy.deepcopy(self, {id(self.scenes): self.scenes[scene : scene + 1]})

    def copy_on(self, device: torch.device) -> Self:
        return copy.deepcopy(self).to(device)
