"""Successive halving (Jamieson and Talwalkar 2016) among each problem's candidates."""

import torch
from torch import Tensor, nn

_RUNGS = 8
_HORIZON = 4  # rungs, within which the first candidates must be on course to succeed


class SuccessiveHalving(nn.Module):
    """Starts with `survivors` candidates of `count`, and admits the rest only if those stall.

    From then on, the worse half stops after every `rung` steps, until `survivors` are left. Candidate c of
    problem p has the id p x count + c. All state stays on the host.
    """

    def __init__(self, problems: int, count: int, survivors: int, rung: int) -> None:
        super().__init__()
        self.count, self.survivors, self.rung = count, survivors, rung
        self.alive = (torch.arange(count) < survivors).repeat(problems, 1)
        self.steps = torch.zeros(problems, count, dtype=torch.long)
        self.sums = torch.zeros(problems, count, _RUNGS, 2)  # of 1 and the margin, in each rung
        self.level = torch.zeros(problems, dtype=torch.long)
        self.widened = torch.zeros(problems, dtype=torch.bool)

    def record(self, ids: Tensor, margins: Tensor) -> None:
        rungs = (self.steps.view(-1)[ids] // self.rung).clamp_max(_RUNGS - 1)
        self.sums.view(-1, 2).index_add_(0, ids * _RUNGS + rungs, torch.stack([margins**0, margins], dim=1))
        self.steps.view(-1)[ids] += 1

    def stalled(self) -> Tensor:
        """Which problems need their other candidates now."""
        steps = self.steps[:, 0]
        if not (due := ~self.widened & (steps % self.rung == 0) & (steps >= 2 * self.rung)).any():
            return due
        last = (steps // self.rung).clamp(2, _RUNGS) - 1
        now, before = (self._means(rung).amax(dim=1) for rung in (last, last - 1))
        return due & (now + _HORIZON * (now - before) * (steps < _RUNGS * self.rung) < 0)

    def widen(self, problems: Tensor) -> Tensor:
        """Admit every candidate of these problems, and return the ids of the new ones."""
        new = (problems[:, None] & ~self.alive).flatten().nonzero()[:, 0]
        self.alive[problems], self.widened[problems] = True, True
        return new

    def settle(self, ids: Tensor) -> None:
        """Of their problem, only these go on."""
        problem = ids[0] // self.count
        self.alive[problem], self.widened[problem] = False, True
        self.alive.view(-1)[ids] = True

    def restart(self, problems: Tensor) -> None:
        for state in (self.alive, self.steps, self.sums, self.level):
            state[problems] = 0

    def schedule(self, active: Tensor, rows: int) -> Tensor:
        """The ids to evaluate next: `rows` for each active problem, those with the fewest steps first."""
        while (due := self._rung_is_over() & active).any():
            places = self._means(self.level).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
            kept = ((self.alive.sum(dim=1, keepdim=True) + 1) // 2).clamp_min(self.survivors)
            self.alive, self.level = torch.where(due[:, None], places < kept, self.alive), self.level + due
        order = self.steps.masked_fill(~self.alive, 2**62).argsort(dim=1, stable=True)
        chosen = order.gather(1, torch.arange(rows) % self.alive.sum(dim=1, keepdim=True))
        return (chosen + self.count * torch.arange(len(chosen))[:, None])[active].flatten()

    def _rung_is_over(self) -> Tensor:
        behind = self.alive & (self.steps < (self.level[:, None] + 1) * self.rung)
        return (self.alive.sum(dim=1) > self.survivors) & ~behind.any(dim=1)

    def _means(self, rungs: Tensor) -> Tensor:
        """Candidates are compared after equally many steps."""
        counts, totals = self.sums[torch.arange(len(rungs)), :, rungs].unbind(dim=2)
        return (totals / counts).nan_to_num(-1e30).masked_fill(~self.alive, -torch.inf)

    def get_extra_state(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        vars(self).update(state)
