"""From whatever a model returns to one row of logits for each input."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from bugfool.classifiers.batches import ONLY_ONE, Batches
from bugfool.core.device import random_state
from bugfool.core.errors import InputError

Model = Callable[[Tensor], Any]

_SQUASHES = (torch.ops.aten._softmax, torch.ops.aten.softmax, torch.ops.aten.sigmoid)
LEAST_PROBABILITY = 1e-37
_REPEATS_OF_A_MODEL_THAT_DRAWS = 32


class LogitReader:
    """Learns from a `probe` of two inputs how to call a model and read it, or refuses the model.

    Where the model ends in a softmax or a sigmoid, the logits are what went into that: what comes
    out rounds to 0 or 1, and then has no gradient.
    """

    def __init__(
        self, model: Model, probe: Tensor, name: str, precision: torch.dtype, batches: Batches
    ) -> None:
        self.name = name
        self.rounding = max(1e-3, 4 * torch.finfo(precision).eps)
        self.form: Literal["logits", "squashed", "probabilities"] = "logits"
        self.batches = batches

        before = random_state(probe.device)
        scores = self._learn_batches(model, probe)
        draws = not all(map(torch.equal, before, random_state(probe.device)))
        if scores.isnan().any():
            raise InputError(f"{name} returns NaN")
        self.width = scores.shape[1]
        self.classes = max(2, self.width)
        self._learn_form(model, probe, scores)

        first = self._logits(scores[:1]) if self.form == "logits" else self(model, probe[:1])
        for _ in range(_REPEATS_OF_A_MODEL_THAT_DRAWS if draws else 1):
            if _differ(self(model, probe[:1]), first, self.rounding):
                raise not_deterministic(name)
        self.probe, self.probe_logits = probe[:1].cpu(), first.cpu()

    def __call__(self, model: Model, inputs: Tensor) -> Tensor:
        return self.batches.run(partial(self._read, model), inputs)

    def _read(self, model: Model, inputs: Tensor) -> Tensor:
        if self.form != "squashed":
            return self._logits(_scores(model(inputs)).reshape(len(inputs), self.width))
        with _Squashes(len(inputs) * self.width) as squashes:
            squashes.run(model, inputs)
        if len(squashes.inputs) != 1:
            raise InputError(f"{self.name} does not always end in the same softmax or sigmoid: return logits")
        return self._logits(squashes.inputs[0].float().reshape(len(inputs), self.width))

    def underflows(self, log_odds: Tensor) -> bool:
        """Whether any of these comes from a probability that was rounded to 0."""
        floor = math.log(LEAST_PROBABILITY * self.classes) + 1
        return self.form == "probabilities" and bool((log_odds <= floor).any())

    def _logits(self, scores: Tensor) -> Tensor:
        """A lone score speaks for class 1, against class 0."""
        if self.form == "probabilities":
            scores = torch.cat([1 - scores, scores], dim=1) if self.width == 1 else scores
            return scores.clamp_min(LEAST_PROBABILITY).log()
        return torch.cat([torch.zeros_like(scores), scores], dim=1) if self.width == 1 else scores

    def _learn_batches(self, model: Model, probe: Tensor) -> Tensor:
        """The scores of the probe's first input, as one row."""
        if self.batches.least == 1:
            try:
                alone = _scores(model(probe[:1]))
            except Exception:  # as after a squeeze() that takes the batch with it
                if self.batches.most == 1:
                    raise
                self.batches = replace(self.batches, least=2)
        if (least := self.batches.least) > 1:
            copies = _scores(model(self.batches.padded(probe[:1])))
            alone = copies[0] if copies.shape[:1] == (least,) else copies[:0]
        if alone.squeeze().ndim > 1 or not alone.numel():
            raise InputError(f"{self.name} must return one score for each class, not {tuple(alone.shape)}")
        if self.batches.most > 1 and not self._keeps_inputs_apart(model, probe, alone):
            if least > 1:
                raise InputError(
                    f"{self.name} lets the inputs of a batch sway each other, or is not deterministic "
                    "(was it saved in training mode?)"
                )
            self.batches = ONLY_ONE
        return alone.reshape(1, -1)

    def _keeps_inputs_apart(self, model: Model, probe: Tensor, alone: Tensor) -> bool:
        with suppress(Exception):
            inputs = self.batches.padded(probe)
            together = _scores(model(inputs)).reshape(len(inputs), alone.numel())
            return not _differ(together[0], alone.flatten(), 10 * self.rounding)
        return False

    def _learn_form(self, model: Model, probe: Tensor, scores: Tensor) -> None:
        in_unit_range = not _leaves_unit_range(scores)
        if not in_unit_range and not _sums_to_one(scores.exp()):
            return
        inputs = self.batches.padded(probe[:1])
        if self._ends_in_a_squash(model, inputs):
            self.form = "squashed"
        elif in_unit_range:
            # Logits that only happen to lie in [0, 1] leave it on inputs that are far too strong.
            seen = scores.flatten()
            with suppress(Exception):
                seen = torch.cat([seen, *(_scores(model(inputs * gain)).flatten() for gain in (-1e3, 1e3))])
            near_an_end = (seen - 0.5).abs().nan_to_num().max() > 0.49 and seen.any()
            if not _leaves_unit_range(seen) and (self.width == 1 or _sums_to_one(scores) or near_an_end):
                self.form = "probabilities"
        if self.form != "logits" and self.width > 1 and in_unit_range and not _sums_to_one(scores):
            raise multi_label(self.name)

    def _ends_in_a_squash(self, model: Model, inputs: Tensor) -> bool:
        """Whether values put in place of a softmax's or a sigmoid's are returned, or their logarithms."""
        # Unlike their neighbours, so that a change in the order of the classes shows.
        marks = 1 + (torch.arange(self.width, device=inputs.device) * 0.618).frac()
        marks = (marks / (marks.sum() if self.width > 1 else 3)).repeat(len(inputs))
        with _Squashes(len(marks), marks) as squashes:
            scores = _scores(squashes.run(model, inputs)).flatten()
        returned = any(torch.allclose(values, marks, rtol=0.05) for values in (scores, scores.exp()))
        if len(squashes.inputs) != 1 or not returned:
            return False
        if squashes.sigmoid and self.width > 1:
            raise multi_label(self.name)
        return squashes.sigmoid or self.width > 1


def multi_label(name: str) -> InputError:
    return InputError(
        f"{name} gives multi-label scores (sigmoids), whose classes do not compete: "
        "return only the score of the label to attack"
    )


def not_deterministic(name: str) -> InputError:
    return InputError(f"{name} is not deterministic: one input gets different scores (is dropout left on?)")


def training_mode(name: str) -> InputError:
    return InputError(
        f"{name} was saved in training mode, so its batch norm ignores what it learnt: "
        "call .eval() on the model, and export it again"
    )


class _Squashes(TorchDispatchMode):
    """Keeps the input of each softmax or sigmoid of `count` values, also inside TorchScript."""

    def __init__(self, count: int, stand_in: Tensor | None = None) -> None:
        super().__init__()
        self.count, self.stand_in = count, stand_in
        self.inputs: list[Tensor] = []
        self.sigmoid = False

    def run(self, model: Model, inputs: Tensor) -> Any:
        with torch.jit.optimized_execution(False):  # fusing would hide the operation
            return model(inputs)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func.overloadpacket in _SQUASHES and result.numel() == self.count:
            self.inputs.append(args[0])
            self.sigmoid = func.overloadpacket is torch.ops.aten.sigmoid
            if self.stand_in is not None:
                result.copy_(self.stand_in.view(result.shape))
        return result


def _scores(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output["logits"]
    return (output[0] if isinstance(output, tuple | list) else output).float()


def _differ(scores: Tensor, others: Tensor, share: float) -> bool:
    return bool(((scores - others).abs() > share * others.nan_to_num(0, 0, 0).abs().max()).any())


def _leaves_unit_range(scores: Tensor) -> bool:
    return bool(((scores < 0) | (scores > 1.001)).any())


def _sums_to_one(row: Tensor) -> bool:
    return abs(float(row.sum()) - 1) < 0.01
