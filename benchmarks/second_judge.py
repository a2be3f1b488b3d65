"""The judge's nearest-neighbour rule on another embedding: a gain in naturalness must show here too."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from bugfool import load_image_classifier
from bugfool.analysis.neighbours import Neighbours, share, split
from bugfool.classifiers.loading import cached
from bugfool.core.pictures import on_white, resized
from bugfool.datasets import moths
from bugfool.generators.cutouts import cut_out_all

SECOND_JUDGE = "resnet50.a1_in1k"


@cache
def _embedder() -> Any:
    return load_image_classifier(SECOND_JUDGE, size=128)


@cache
def _real_moths() -> Tensor:
    with moths.photographs(cached(moths.EU, "BUGFOOL_MIRROR")) as paths:
        return cut_out_all(paths[::4], moths=True)[0]


@torch.no_grad()
def _second_embeddings(patches: Tensor) -> Tensor:
    """At the patch's full resolution, where the judge's 112 px could hide a fine texture."""
    model = _embedder()
    chunks = (model.prepare(on_white(resized(chunk, 128)).to(model.device)) for chunk in patches.split(16))
    return torch.cat([model.module.forward_features(chunk).mean(dim=(2, 3)).cpu() for chunk in chunks])


@cache
def _second_judge(size: int) -> Neighbours:
    return Neighbours.of(*split(_second_embeddings(resized(_real_moths() / 255, size))))


def second_opinion(patches: Tensor) -> float | None:
    if not len(patches):
        return None
    return share(_second_judge(patches.shape[-1]).passes(_second_embeddings(patches / 255)))
