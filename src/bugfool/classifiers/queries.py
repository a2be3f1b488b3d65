"""A model that only answers queries: any function of a NumPy batch."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bugfool.classifiers.answers import Answers
from bugfool.classifiers.batches import ANY_BATCH, AT_LEAST_TWO, ONLY_ONE, Batches
from bugfool.classifiers.logits import LEAST_PROBABILITY, Model, multi_label, not_deterministic
from bugfool.core.errors import InputError, ModelStopped, described

Function = Callable[[np.ndarray], Any]

_MOST_PROBES = 4
_JITTER = 0.05  # of a probability, or as a share of the largest logit
_JUST_UNDER = 0.01


class Queried(nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Tensor) -> Any:
        return self.function(inputs.detach().cpu().numpy())


class QueryReader:
    """Learns from a few of three ordinary `probes` how to call a function and read it, or refuses it.

    `names` are the classes, where the user has stated them.
    """

    def __init__(
        self, model: Model, probes: Tensor, name: str, names: list[str] | None, batches: Batches
    ) -> None:
        self.name, self.answers, self.batches = name, Answers(names), batches
        self._asked = 0
        try:
            seen = self._learn_batches(model, probes)
            could_be_logits = _in_unit_range(seen) and not _sum_to_one(seen)
            if could_be_logits and self._asked < _MOST_PROBES:
                seen = [*seen, *self._ask(model, self.batches.padded(probes[2:]))[:1]]
        except ModelStopped as error:
            cause = str(error).removeprefix(f"{name} ")
            shape = tuple(probes.shape[1:])
            raise InputError(f"{name} fails on an input of shape {shape}: it {cause}") from error
        self.classes = max(2, len(seen[0]))
        # Jitter can push a probability below 0, but not as far as the largest is above it.
        signed = any(np.nanmin(row) < -abs(np.nanmax(row)) / 4 for row in seen)
        self.probabilities = _in_unit_range(seen) and not signed
        if self.probabilities and len(seen[0]) > 1 and not all(map(_compete, seen)):
            raise InputError(f"{multi_label(name)}; if they do compete, return their logarithms")
        if not names and not self.probabilities and all(len(r) == 1 and r[0].is_integer() for r in seen):
            raise InputError(f"{name} seems to return a label alone: give labels or classes")
        self.probe, self.probe_logits = probes[:1].cpu(), self._logits(seen[0][None])

    def __call__(self, model: Model, inputs: Tensor) -> Tensor:
        return self.batches.run(partial(self._read, model), inputs).to(inputs.device)

    def underflows(self, log_odds: Tensor) -> bool:
        """Rounding to 0 takes no gradient from a model that has none."""
        return False

    def _read(self, model: Model, inputs: Tensor) -> Tensor:
        rows = self._ask(model, inputs)
        if max(2, rows.shape[1]) != self.classes:
            raise ModelStopped(f"{self.name} returned {rows.shape[1]} score(s) for {self.classes} classes")
        if self.probabilities and not _in_unit_range([rows]):
            raise ModelStopped(
                f"{self.name} returned a score outside [0, 1], after scores that were read as "
                "probabilities: return probabilities, or a logit for every class"
            )
        return self._logits(rows)

    def _logits(self, rows: np.ndarray) -> Tensor:
        if rows.shape[1] == 1:  # a lone score speaks for class 1, against class 0
            rows = np.hstack([1 - rows if self.probabilities else np.zeros_like(rows), rows])
        logits = _log_probabilities(rows) if self.probabilities else _filled(rows)
        return torch.from_numpy(logits.clip(-1e30, 1e30).astype(np.float32))

    def _ask(self, model: Model, inputs: Tensor) -> np.ndarray:
        self._asked += len(inputs)
        try:
            answer = model(inputs)
        except Exception as error:
            raise ModelStopped(f"{self.name} raised {described(error)}") from error
        try:
            return self.answers.rows(answer, len(inputs))
        except Exception as error:  # converting a foreign array runs its code
            raise ModelStopped(f"{self.name} gave a malformed answer ({described(error)})") from error

    def _learn_batches(self, model: Model, probes: Tensor) -> list[np.ndarray]:
        """The rows that it saw. The first input is asked twice: in company, and alone."""
        pair = None
        if self.batches.most > 1:
            with suppress(ModelStopped):
                pair = self._ask(model, self.batches.padded(probes[:2]))[:2]
        try:
            alone = self._ask(model, self.batches.padded(probes[:1]))[0]
        except ModelStopped:
            if pair is None or self.batches != ANY_BATCH:
                raise
            self.batches = AT_LEAST_TWO
            return list(pair)
        if pair is not None and _alike(pair[0], alone):
            return list(pair)
        if self.batches.least > 1 or not _alike(self._ask(model, probes[:1])[0], alone):
            raise not_deterministic(self.name)
        self.batches = ONLY_ONE
        return [alone]


def _alike(row: np.ndarray, other: np.ndarray) -> bool:
    """In the scores that both show: near a tie, jitter changes which those are."""
    if row.shape != other.shape:
        return False
    both = (np.nan_to_num(row) != 0) & (np.nan_to_num(other) != 0)
    return bool((np.abs(row - other)[both] <= 2 * _JITTER * max(1, np.nanmax(np.abs(row)))).all())


def _in_unit_range(rows: list[np.ndarray]) -> bool:
    return not any((np.abs(row - 0.5) > 0.5 + _JITTER).any() for row in rows)


def _sum_to_one(rows: list[np.ndarray]) -> bool:
    return all(len(row) > 1 and abs(np.nansum(row) - 1) <= _JITTER for row in rows)


def _compete(row: np.ndarray) -> bool:
    """Whether these can be probabilities that sum to 1, perhaps rounded, or only the top few of them."""
    shown = row[row > 0]
    steps = (10.0**-places for places in range(1, 5) if np.allclose(shown, shown.round(places), atol=1e-7))
    slack = _JITTER + len(shown) * next(steps, 0) / 2
    excess = np.nansum(row) - 1
    return bool(excess <= slack and (len(shown) < len(row) or excess >= -slack))


def _filled(logits: np.ndarray) -> np.ndarray:
    least = np.fmin.reduce(logits, axis=1, keepdims=True)
    return np.where(np.isnan(logits), least - np.maximum(_JUST_UNDER, 1e-6 * np.abs(least)), logits)


def _log_probabilities(rows: np.ndarray) -> np.ndarray:
    floor, shown = np.log(LEAST_PROBABILITY), rows > 0
    logits = _filled(np.log(np.where(shown, rows, np.nan)))
    # Beside a single score, "just under" would be the same lead whatever the score. The rest is a bound too.
    rest = np.log((1 - np.nansum(rows, axis=1, keepdims=True)).clip(LEAST_PROBABILITY))
    beside_a_single = ~shown & (shown.sum(axis=1, keepdims=True) == 1)
    return np.fmax(np.where(beside_a_single, np.minimum(logits, rest), logits), floor)
