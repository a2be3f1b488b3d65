"""A way of laying a patch over a clean input."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor, nn


class Overlay(nn.Module, ABC):
    """Holds the `clean` inputs, as stored: 8-bit pictures or 16-bit sounds.

    A *pose* is a place in pixels and degrees, or in samples. Attacks speak of normalised poses, from -1 to 1.
    """

    pose_names: ClassVar[tuple[str, ...]]
    suffix: ClassVar[str]
    clean: Tensor

    def __init__(self, clean: Tensor, size: int) -> None:
        super().__init__()
        self.register_buffer("clean", clean)
        self.size = size

    @abstractmethod
    def forward(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """The attacked inputs, as floats, on the clean ones of these ids. Differentiable in `patches`."""

    @abstractmethod
    def poses(self, normalised: Tensor) -> Tensor: ...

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

    def rounded(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """The attacked inputs as they would be saved."""
        return self.as_saved(self(input_ids, patches, poses))

    def render(self, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """Stored patches to stored examples."""
        return self.encode(self(input_ids, self.decode(patches), poses))

    def random_poses(self, count: int) -> Tensor:
        return self.poses(2 * torch.rand(count, len(self.pose_names), device=self.clean.device) - 1)

    def subset(self, input_ids: Tensor) -> Self:
        return copy.deepcopy(self, {id(self.clean): self.clean[input_ids]})

    def copy_on(self, device: torch.device) -> Self:
        return self if self.clean.device == device else copy.deepcopy(self).to(device)
