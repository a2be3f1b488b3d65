"""An example's patch as a paper cut-out. Lengths are millimetres, rightwards and downwards."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.core.errors import InputError
from bugfool.core.pictures import premultiplied, to_bytes
from bugfool.results.record import Result

_DOTS = 1024  # along the patch's side, so that no printer shows its pixels as squares
_CUT = 0.4  # of the patch's greatest opacity


@dataclass(frozen=True)
class Printout:
    example: int
    conditions: str
    scene: tuple[float, float]  # its width and height
    centre: tuple[float, float]  # from the scene's top left corner
    angle: float  # degrees anticlockwise, by which to turn the cut-out
    shape: np.ndarray  # from the patch's square, -1 to 1, to the paper; a squashed input skews it
    ink: Tensor  # 8-bit RGB of that square
    outlines: list[np.ndarray]  # closed, on the paper, from the centre
    attacked: Tensor

    @classmethod
    def of(cls, result: Result, example: int, scene: tuple[float, float]) -> Self:
        ground = result.overlay.clean[result.examples.input_ids[example]]
        x, y, angle = result.examples.poses[example].tolist()
        pixels = np.array([ground.shape[2], ground.shape[1]])
        scale = np.array(scene) / pixels
        in_input = _turn(angle) * result.overlay.size / 2
        in_scene = scale[:, None] * in_input
        real_angle = math.degrees(math.atan2(-in_scene[1, 0], in_scene[0, 0]))
        shape = _turn(-real_angle) @ in_scene

        patch = premultiplied(result.examples.patches[example][None] / 255)
        layer = F.interpolate(patch, _DOTS, mode="bilinear")[0]
        if not (alpha := layer[3]).any():
            raise InputError(f"the patch of example {example} is wholly transparent")
        # Paper is opaque, so what shows through the patch is printed with it.
        to_ground = np.column_stack([in_input, [x, y] - pixels / 2]) * 2 / pixels[:, None]
        grid = F.affine_grid(torch.tensor(to_ground).float()[None], [1, 3, _DOTS, _DOTS], align_corners=False)
        behind = F.grid_sample(ground[None] / 255, grid, padding_mode="border", align_corners=False)[0]
        inside = alpha > _CUT * alpha.max()
        ink = to_bytes(torch.where(inside, layer[:3] + behind * (1 - alpha), 1))

        edges, _ = cv2.findContours(inside.byte().numpy(), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        outlines = [((np.vstack([e[:, 0], e[0]]) + 0.5) * 2 / _DOTS - 1) @ shape.T for e in edges]
        return cls(
            example=example,
            conditions=result.record.settings.get("conditions", "exact"),
            scene=scene,
            centre=(x * float(scale[0]), y * float(scale[1])),
            angle=real_angle + 0.0,  # never -0
            shape=shape,
            ink=ink,
            outlines=outlines,
            attacked=result.attacked(slice(example, example + 1))[0],
        )

    @property
    def size(self) -> tuple[float, float]:
        """The cut-out's width and height on the paper."""
        width, height = np.ptp(np.vstack(self.outlines), axis=0).tolist()
        return width, height

    def outlines_in_scene(self) -> list[np.ndarray]:
        return [outline @ _turn(self.angle).T + self.centre for outline in self.outlines]

    def directions(self) -> list[str]:
        way = "clockwise" if self.angle < 0 else "anticlockwise"
        width, height = self.size
        across, down = self.scene
        x, y = self.centre
        return [
            f"The cut-out is {width:.1f} x {height:.1f} mm, for a scene of {across:.0f} x {down:.0f} mm.",
            f"Its centre goes {x:.1f} mm right of the scene's top left corner, and {y:.1f} mm down.",
            f"Turn it {abs(self.angle):.1f} degrees {way} from how it is printed.",
        ]

    def warning(self) -> str:
        if self.conditions == "physical":
            return (
                "The attack only simulated printing and photographing. This patch was not tried on paper, "
                "and its failure there would not show that the model is robust."
            )
        return (
            f"EXPECT THIS PATCH TO FAIL ON PAPER: it was made under {self.conditions} conditions, so "
            "printing was not even simulated, and its failure would say nothing about the model. "
            "Attack again with --conditions physical. Even then, printing is only simulated, "
            "and was not tried on paper."
        )


def _turn(degrees: float) -> np.ndarray:
    """Anticlockwise, with y downwards."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]])
