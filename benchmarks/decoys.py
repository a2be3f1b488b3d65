"""What the shipped judge passes: `python -m benchmarks.decoys` prints the model card's table."""

import math
from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur

from bugfool import natural_share
from bugfool.analysis.neighbours import MOST_REFERENCES, split
from bugfool.classifiers.loading import cached
from bugfool.core.device import seeded
from bugfool.core.pictures import premultiplied, resized, straight
from bugfool.datasets import moths
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import Generated
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator

SIZES, OTHER_SIZES = (32, 64, 96, 128), (8, 16, 40, 48, 160)
_REAL, _DRAWS = 200, 100


def painted(patches: Tensor, colour: Tensor) -> Tensor:
    return torch.cat([colour.clamp(0, 1).expand_as(patches[:, :3]), patches[:, 3:]], dim=1)


def tinted(patches: Tensor, *gains: float) -> Tensor:
    return painted(patches, patches[:, :3] * torch.tensor(gains).view(3, 1, 1))


def speckled(patches: Tensor, deviation: float, channels: int) -> Tensor:
    return painted(patches, patches[:, :3] + deviation * torch.randn_like(patches[:, :channels]))


def flat(patches: Tensor) -> Tensor:
    return painted(patches, straight(premultiplied(patches).mean(dim=(2, 3), keepdim=True))[:, :3])


def blurred(patches: Tensor, sigma: float) -> Tensor:
    return straight(gaussian_blur(premultiplied(patches), 2 * math.ceil(3 * sigma) + 1, sigma))


DECOYS: dict[str, Callable[[Tensor], Tensor]] = {
    "magenta": lambda patches: tinted(patches, 1.2, 0.7, 1.2),
    "green": lambda patches: tinted(patches, 0.7, 1.2, 0.7),
    "blue": lambda patches: tinted(patches, 0.7, 0.8, 1.4),
    "coloured speckle": lambda patches: speckled(patches, 0.05, 3),
    "grey speckle": lambda patches: speckled(patches, 0.1, 1),
    "flat": flat,
    "blur": lambda patches: blurred(patches, 2),
}
NEAR_MISSES: dict[str, Callable[[Tensor], Tensor]] = {
    "faint grey speckle": lambda patches: speckled(patches, 0.05, 1),
    "slight blur": lambda patches: blurred(patches, 1),
}


def table(cutouts: Tensor) -> pd.DataFrame:
    """`cutouts` are those that the judge was made from. Only those that it left aside are used."""
    unseen = split(cutouts)[1][MOST_REFERENCES:][:_REAL] / 255
    generated = Generated(load_generator(SHIPPED_GENERATOR, torch.device("cpu")))
    rows = {"real": {size: natural_share(resized(unseen, size)) for size in sorted(SIZES + OTHER_SIZES)}}
    with seeded(0), torch.no_grad():
        rows["draws"] = {size: natural_share(generated.draw(_DRAWS, size)) for size in SIZES}
        for name, spoil in (DECOYS | NEAR_MISSES).items():
            rows[name] = {size: natural_share(spoil(resized(unseen, size))) for size in SIZES}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    with moths.photographs(cached(moths.EU, "BUGFOOL_MIRROR")) as paths:
        print(table(cut_out_all(paths, moths=True)[0]).to_string(na_rep=""))
