"""Pictures to audit that tell how a model does on new ones: no near copy of them is trained on."""

import re
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_SHARE, _MOST = 0.2, 200
_NEAR = 0.4  # of the median distance within the class


def chosen(names: Sequence[str], classes: Sequence[int]) -> list[int]:
    """The last fifth of each class in name order, since frames of a video have neighbouring names.

    The other frames of a series go with them, unless the series is most of the class, as IMG_1, IMG_2 are.
    """
    members = defaultdict(list)
    for index in sorted(range(len(names)), key=lambda index: _in_natural_order(names[index])):
        members[classes[index]].append(index)
    share, held_out = min(_SHARE, _MOST / len(names)), []
    for own in members.values():
        cut = len(own) - min(len(own) - 1, max(1, round(share * len(own))))
        series = {_series(names[index]) for index in own[cut:]}
        whole = [index for index in own if _series(names[index]) in series]
        held_out += whole if len(whole) <= len(own) / 2 else own[cut:]
    return sorted(held_out)


def near_copies(pictures: Tensor, classes: Tensor, held_out: Tensor, its_classes: Tensor) -> dict[int, int]:
    """Each picture that is far closer to a held-out one than is usual in its class, and that one."""
    ours, theirs, copies = _thumbnails(pictures), _thumbnails(held_out), dict[int, int]()
    for label in set(classes.tolist()) & set(its_classes.tolist()):
        rows, columns = (classes == label).nonzero()[:, 0], (its_classes == label).nonzero()[:, 0]
        distances = torch.cdist(ours[rows], theirs[columns])
        least, nearest = distances.min(dim=1)
        near = least < _NEAR * distances.median()
        copies |= dict(zip(rows[near].tolist(), columns[nearest[near]].tolist(), strict=True))
    return copies


def _thumbnails(pictures: Tensor) -> Tensor:
    """Blind to brightness, contrast, compression and small shifts."""
    small = torch.cat([F.adaptive_avg_pool2d(chunk.float(), 8).flatten(1) for chunk in pictures.split(256)])
    return F.normalize(small - small.mean(dim=1, keepdim=True))


def _in_natural_order(name: str) -> list[str | int]:
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", name))]


def _series(name: str) -> str:
    """The name up to its last number."""
    return re.sub(r"\d+\D*$", "", name.rpartition(".")[0])
