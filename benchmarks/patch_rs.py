"""Patch-RS (Croce et al. 2022, "Sparse-RS"): a square of free colours, found by random search."""

import bisect
import math
from collections.abc import Callable

import torch
from torch import Tensor

from bugfool.attack.criterion import Criterion

_FIRST_SHARE = 0.4  # of the patch's area, that one update covers
_HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)  # of that share, in a budget of 10,000
_PLACE_EVERY = {False: 4, True: 10}  # queries; untargeted and targeted
_LEAST_SCHEDULE = 2000  # a shorter budget is the start of this one


def patch_rs(
    logits_of: Callable[[Tensor], Tensor], criterion: Criterion, picture: Tensor, side: int, budget: int
) -> float:
    """The queries until a success, or infinity. It follows the margin, or cross-entropy if targeted."""
    room, schedule = torch.tensor(picture.shape[1:]) - side, max(budget, _LEAST_SCHEDULE)
    patch, place, best = torch.zeros(3, side, side), (torch.rand(2) * room).long(), -math.inf
    for _ in range(1000):
        patch = _with_square(patch, int(torch.randint(1, math.ceil(side**0.5) + 1, ())))

    for query in range(1, budget + 1):
        new_patch, new_place = patch, place
        if query % _PLACE_EVERY[criterion.targeted] == 0:
            reach = 0.75 * picture.shape[-1] * (1 - query / schedule)
            new_place = (place + (2 * torch.rand(2) - 1) * reach).round().long().clamp(0 * room, room)
        else:
            share = _FIRST_SHARE / 2 ** bisect.bisect_left(_HALVINGS, query * 10_000 / schedule)
            while query > 1 and torch.equal(new_patch, patch):
                new_patch = _with_square(patch, max(1, round(math.sqrt(share) * side)))
        attacked, (top, left) = picture.clone(), new_place.tolist()
        attacked[:, top : top + side, left : left + side] = new_patch
        logits = logits_of(attacked[None])
        if (margin := float(criterion.margin(logits, torch.tensor([0])))) > 0:
            return query
        new = float(logits.log_softmax(dim=1)[0, criterion.classes[0]]) if criterion.targeted else margin
        if new > best:
            best, patch, place = new, new_patch, new_place
    return math.inf


def _with_square(patch: Tensor, side: int) -> Tensor:
    """In one of the eight colours at the corners of the RGB cube."""
    top, left = torch.randint(patch.shape[-1] - side + 1, (2,)).tolist()
    patch = patch.clone()
    patch[:, top : top + side, left : left + side] = torch.randint(2, (3, 1, 1))
    return patch
