"""The judge of pictures: has a patch the look, the colours and the grain of the disguise's own items?

It only measures. It sits in a layer above the attack, which therefore cannot import it.
"""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from bugfool.analysis.neighbours import FEWEST_ITEMS, MOST_REFERENCES, Neighbours, split
from bugfool.analysis.surface import Colours, Grain, grain_of, hues_of
from bugfool.classifiers.timm_models import as_classifier, pretrained
from bugfool.core.device import seeded
from bugfool.core.names import JUDGE_MODEL
from bugfool.core.pictures import on_white, resized, to_bytes
from bugfool.core.weights import load_tensors, section
from bugfool.generators.disguises import CutOuts, own_samples
from bugfool.generators.rgba_gan import KIND, load_generator

SIZES = (8, 16, 32, 64, 128)
_SIDE = 112
_CHUNK = 16
_OWN_SAMPLES = 128
_LEAST_THRESHOLD = 0.1  # nearly alike items would set one that their own draws cannot meet

Embedder = Callable[[Tensor], Tensor]


class PictureJudge:
    """Called on 8-bit RGBA patches of any side, it says of each whether it is natural.

    With `grey`, for a model that sees one channel, colours play no part.
    """

    def __init__(self, references: Mapping[str, Tensor], embed: Embedder, *, grey: bool = False) -> None:
        self.references, self.embed, self.grey = references, embed, grey

    def __call__(self, patches: Tensor) -> Tensor:
        if not len(patches):
            return torch.zeros(0, dtype=torch.bool)
        size = min(patches.shape[-1], SIZES[-1])
        look = Neighbours(*self._at_size(size, Neighbours._fields))
        colours = Colours(*self._at_size(size, Colours._fields))
        grain = Grain(*self._at_size(size, Grain._fields))

        def verdicts(chunk: Tensor) -> Tensor:
            # Picking pixels, unlike averaging them, neither blurs a large patch nor hides its speckle.
            pixels = F.interpolate(chunk, size, mode="nearest-exact")
            natural = (colours.passes(hues_of(pixels)) | self.grey) & grain.passes(grain_of(pixels))
            if natural.any():  # the embedding is by far the dearest test
                natural[natural.clone()] = look.passes(self.embed(chunk[natural]))
            return natural

        return torch.cat([verdicts(chunk.cpu() / 255) for chunk in patches.split(_CHUNK)])

    def _at_size(self, size: int, names: tuple[str, ...]) -> list[Tensor]:
        """Every stored size has the same items in the same order, so a size between two is a blend."""
        stored = [int(key.split(".")[0]) for key in self.references if key.endswith(names[0])]
        below = max((known for known in stored if known <= size), default=min(stored))
        above = min((known for known in stored if known >= size), default=max(stored))
        weight = math.log(size / below, above / below) if above > below else 0.0
        return [torch.lerp(self._stored(below, name), self._stored(above, name), weight) for name in names]

    def _stored(self, size: int, name: str) -> Tensor:
        value = self.references[f"{size}.{name}"].float()
        return F.normalize(value) if name == "references" else value


def picture_embedder(device: torch.device, weights: Path | None = None) -> Embedder:
    """DINOv2-small on RGBA patches in [0, 1], put on white."""
    network = pretrained(JUDGE_MODEL, weights, img_size=_SIDE).to(device)
    embed = as_classifier(network, JUDGE_MODEL, None, size=_SIDE).classify
    return lambda patches: embed(F.interpolate(on_white(patches), _SIDE, mode="bilinear", antialias=True))


def picture_references(cutouts: Tensor, embed: Embedder, sizes: tuple[int, ...] = SIZES) -> dict[str, Tensor]:
    """What a `PictureJudge` needs, from 8-bit cut-outs; nothing if there are too few."""
    if len(cutouts) < FEWEST_ITEMS:
        return {}
    known, yardstick = (part[:MOST_REFERENCES] for part in split(cutouts))
    references = _surface_references(torch.cat([known, yardstick]), sizes)
    for size in sizes:
        look = Neighbours.of(_measured(known, size, embed), _measured(yardstick, size, embed))
        # Only directions count, and 8 bits keep them to a cosine of 0.9999.
        directions = (127 * F.normalize(look.references, p=torch.inf)).round().to(torch.int8)
        threshold = look.threshold.clamp_min(_LEAST_THRESHOLD)
        references |= {f"{size}.references": directions, f"{size}.threshold": threshold}
    return references


def holds_references(generator_file: Path) -> bool:
    return bool(section(load_tensors(generator_file, KIND)[0], "judge"))


def stored_references(generator_file: Path) -> dict[str, Tensor]:
    """Nothing if the file has none. Where it has only embeddings, its generator's samples give the rest."""
    references = section(load_tensors(generator_file, KIND)[0], "judge")
    if references and not any(key.endswith("hues") for key in references):
        with seeded(0):
            samples = own_samples(load_generator(generator_file, torch.device("cpu")), _OWN_SAMPLES)
        references |= _surface_references(samples, SIZES)
    return references


def _surface_references(items: Tensor, sizes: tuple[int, ...]) -> dict[str, Tensor]:
    """Each item also counts as an attack would draw it: lighter or darker, and a little smaller."""
    with seeded(0):
        drawn = torch.cat([to_bytes(CutOuts(item[None]).draw(1, item.shape[-1])) for item in items])
    references: dict[str, Tensor] = {}
    for size in sizes:
        colours = Colours.of(_measured(drawn, size, hues_of))
        grain = Grain.of(torch.cat([_measured(part, size, grain_of) for part in (items, drawn)]))
        references |= {f"{size}.{name}": v for name, v in (colours._asdict() | grain._asdict()).items()}
    return references


def _measured(items: Tensor, size: int, measure: Callable[[Tensor], Tensor]) -> Tensor:
    return torch.cat([measure(resized(chunk / 255, size)) for chunk in items.split(_CHUNK)])


def kernel_distance(real: Tensor, made: Tensor) -> float:
    """KID (Binkowski et al. 2018): the unbiased squared MMD under a cubic kernel."""
    real, made = (F.normalize(embeddings) * embeddings.shape[1] ** 0.5 for embeddings in (real, made))

    def mean_kernel(a: Tensor, b: Tensor) -> Tensor:
        kernel = (a.double() @ b.double().T / a.shape[1] + 1) ** 3
        return (kernel.sum() - kernel.trace()) / (len(a) * (len(a) - 1)) if a is b else kernel.mean()

    return float(mean_kernel(real, real) + mean_kernel(made, made) - 2 * mean_kernel(real, made))
