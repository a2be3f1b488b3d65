"""PatchCleanser (Xiang et al. 2022): classify under masks, one of which must hide the patch."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from bugfool.core.errors import InputError

Model = Callable[[Tensor], Tensor]

_MASKS_ALONG_A_SIDE = 6
_VALUES_AT_ONCE = 16 * 3 * 224**2
_MASKS_WITH_GRADIENT = 2
_LEAST_LEAD = 2e-3  # more than rounding can change, and more than an example needs


class PatchCleanser:
    """For pictures of this shape, against any square of `patch` pixels. Masks have the colour `fill`."""

    def __init__(self, shape: tuple[int, ...], patch: int, fill: Tensor | float = 0.5) -> None:
        if patch >= min(shape):
            raise InputError(f"PatchCleanser would mask {patch} px, the whole picture: choose a smaller size")
        self.fill = fill
        rows, columns = (_covering(side, patch) for side in shape)
        self.masks = (rows[:, None, :, None] & columns[None, :, None, :]).flatten(0, 1)[:, None]

    def __call__(self, model: Model, pictures: Tensor) -> Tensor:
        """Scores whose top class is the paper's decision.

        The paper gives no scores, but an attack needs them. These are the mean log-probabilities under one
        mask, with the decision raised just above the rest: by less, the nearer it is to being overturned.
        """
        count = len(self.masks)
        every = torch.cartesian_prod(torch.arange(len(pictures)), torch.arange(count))
        first = self._scores(model, pictures, every[:, 0], every[:, [1, 1]]).unflatten(0, (-1, count))
        decisions, firmness = self._decide(model, pictures, first.argmax(dim=2))

        scores, chosen = first.mean(dim=1), decisions[:, None]
        rival = scores.scatter(1, chosen, -torch.inf).amax(dim=1, keepdim=True)
        floor = rival + _LEAST_LEAD + 0.05 * firmness[:, None].tanh()
        scores = scores.scatter(1, chosen, scores.gather(1, chosen).maximum(floor)).to(pictures.device)
        if not pictures.requires_grad:
            return scores
        # A few masks give the mean's gradient with some noise, for a fraction of its memory.
        some = self.masks[torch.randint(count, (_MASKS_WITH_GRADIENT, len(pictures)))].to(pictures.device)
        sample = model(pictures.where(~some, self.fill).flatten(0, 1)).log_softmax(dim=1)
        sample = sample.unflatten(0, (_MASKS_WITH_GRADIENT, -1)).mean(dim=0)
        return scores + (sample - sample.detach())

    def certifies(self, model: Model, pictures: Tensor, classes: Tensor) -> Tensor:
        """Whether each gets its class under every two masks. Then no such patch can change the decision."""
        pairs = torch.tensor(list(itertools.combinations_with_replacement(range(len(self.masks)), 2)))
        # Masks far apart hide the most, so a picture that fails does so early.
        pairs = pairs[(pairs[:, 0] - pairs[:, 1]).argsort(stable=True)]
        every = pairs.expand(len(pictures), -1, -1)
        return self._least_leads(model, pictures, torch.arange(len(pictures)), classes, every) > _LEAST_LEAD

    def _decide(self, model: Model, pictures: Tensor, votes: Tensor) -> tuple[Tensor, Tensor]:
        """Double masking: the majority, unless a mask disagrees and no second mask changes its mind."""
        decisions, firmness = votes.mode(dim=1).values, torch.zeros(len(votes))
        rows, dissenters = (votes != decisions[:, None]).nonzero().T
        pairs = torch.cartesian_prod(dissenters, torch.arange(len(self.masks)))
        pairs = pairs.view(len(rows), len(self.masks), 2)
        leads = self._least_leads(model, pictures, rows, votes[rows, dissenters], pairs)
        for case in (leads > 0).nonzero()[:, 0].flip(0):  # the first such mask decides
            decisions[rows[case]], firmness[rows[case]] = votes[rows[case], dissenters[case]], leads[case]
        return decisions, firmness

    def _least_leads(
        self, model: Model, pictures: Tensor, rows: Tensor, classes: Tensor, pairs: Tensor
    ) -> Tensor:
        """Of each row's class, under its own pairs of masks. A row is dropped at its first loss."""
        least = torch.full((len(rows),), torch.inf)
        for some in pairs.split(_MASKS_ALONG_A_SIDE // 2, dim=1):
            if not len(alive := (least > 0).nonzero()[:, 0]):
                break
            cases = alive.repeat_interleave(some.shape[1])
            scores = self._scores(model, pictures, rows[cases], some[alive].flatten(0, 1))
            own = classes[cases][:, None]
            leads = scores.gather(1, own)[:, 0] - scores.scatter(1, own, -torch.inf).amax(dim=1)
            least[alive] = least[alive].minimum(leads.view(len(alive), -1).amin(dim=1))
        return least

    @torch.no_grad()
    def _scores(self, model: Model, pictures: Tensor, rows: Tensor, pairs: Tensor) -> Tensor:
        """Log-probabilities on the CPU, of each row's picture under its pair of masks."""
        batch = max(1, _VALUES_AT_ONCE // pictures[0].numel())
        masks = self.masks.to(pictures.device)
        logits = [
            model(pictures[these].where(~(masks[under[:, 0]] | masks[under[:, 1]]), self.fill)).cpu()
            for these, under in zip(rows.split(batch), pairs.split(batch), strict=True)
        ]
        return torch.cat(logits).log_softmax(dim=1)


def _covering(side: int, patch: int) -> Tensor:
    """Spans along a side, such that one of them holds a patch wherever it lies."""
    stride = math.ceil((side - patch + 1) / _MASKS_ALONG_A_SIDE)
    length = min(side, patch + stride - 1)
    starts = torch.tensor([*range(0, side - length, stride), side - length])[:, None]
    return (torch.arange(side) >= starts) & (torch.arange(side) < starts + length)
