"""Expectation over Transformation (EOT; Athalye et al. 2018): what an example must survive."""

from dataclasses import dataclass

from torch import Tensor

from bugfool.attack.overlay import Overlay


@dataclass(frozen=True)
class Transformations:
    """`exact`: nothing happens to an example, as in the paper. Subclasses change it at random."""

    name: str

    @property
    def is_exact(self) -> bool:
        return self.name == "exact"

    def simulate(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """An EOT sample of each row, to train on: differentiable in `patches`, and fit for a CUDA graph."""
        return overlay.rounded(input_ids, patches, poses)

    def sample(self, overlay: Overlay, input_ids: Tensor, patches: Tensor, poses: Tensor) -> Tensor:
        """An EOT sample of each stored patch, as stored values. Real codecs make it, unlike `simulate`."""
        return overlay.render(input_ids, patches, poses)

    def delivered(self, overlay: Overlay, input_id: int, patch: Tensor, pose: Tensor) -> list[Tensor]:
        """The inputs that the model gets from any other file in which this example is saved."""
        return []


EXACT = Transformations("exact")
