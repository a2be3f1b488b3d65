"""From whatever a function answers to one row of scores for each input, with NaN for those not shown."""

from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

from bugfool.classifiers.labels import find_class


class Answers:
    """Reads arrays, mappings and lone labels. A malformed answer is a ValueError or a TypeError."""

    def __init__(self, names: list[str] | None) -> None:
        self.names = names
        counts = Counter(names or ())
        self._indices = {name: index for index, name in enumerate(names or ()) if counts[name] == 1}

    def rows(self, answer: Any, count: int) -> np.ndarray:
        answer = _unwrapped(answer)
        if isinstance(answer, Mapping):
            answer = [answer]
        if isinstance(answer, list | tuple) and answer and isinstance(answer[0], Mapping):
            rows = self._from_mappings(answer)
        else:
            rows = self._from_array(np.asarray(answer), count)
        if len(rows) != count:
            raise ValueError(f"{len(rows)} answer(s) came for {count} input(s)")
        if np.isposinf(rows).any():
            raise ValueError("a score is infinite")
        rows[np.isneginf(rows)] = np.nan  # the logarithm of 0
        if np.isnan(rows).all(axis=1).any():
            raise ValueError("every score of an input is NaN or missing")
        if rows.shape[1] > 1 and not np.nan_to_num(rows).any(axis=1).all():
            raise ValueError("every score of an input is 0")
        return rows

    def _from_array(self, values: np.ndarray, count: int) -> np.ndarray:
        if values.ndim == 0 and not isinstance(values.item(), str | bytes | Real):
            raise TypeError(f"{type(values.item()).__name__} is neither scores nor a label")
        shape = values.shape
        if shape[:2] == (1, count) and values.ndim > 2:  # a list of one output
            values = values[0]
        if (count > 1 and values.shape[:1] != (count,)) or values.squeeze().ndim > min(count, 2):
            raise ValueError(f"{count} input(s) need one score for each class, not the shape {shape}")
        values = values.reshape(count, -1)
        if values.shape[1] == 1 and (values.dtype.kind != "f" or len(self.names or ()) > 2):
            return self._from_mappings([{label: 1.0} for label in values[:, 0].tolist()])
        return values.astype(np.float64)

    def _from_mappings(self, mappings: list | tuple) -> np.ndarray:
        if not self.names:
            raise ValueError("a label or a mapping does not say which classes exist: give labels or classes")
        rows = np.full((len(mappings), len(self.names)), np.nan)
        for row, mapping in zip(rows, mappings, strict=True):
            for label, score in dict(mapping).items():
                row[self._index(label, self.names)] = score
        return rows

    def _index(self, label: Any, names: list[str]) -> int:
        label = label.decode() if isinstance(label, bytes) else label
        if not isinstance(label, str):
            if not float(label).is_integer():
                raise ValueError(f"the lone number {label} is not one of {len(names)} classes")
            return find_class(names, int(label))
        if label not in self._indices:
            self._indices[label] = find_class(names, label)
        return self._indices[label]


def _unwrapped(answer: Any) -> Any:
    """As from a module, scores may come under "logits", or first among several outputs."""
    if isinstance(answer, Mapping) and "logits" in answer:
        answer = answer["logits"]
    if isinstance(answer, tuple | list) and answer and getattr(answer[0], "ndim", 0) == 2:
        is_a_row_each = all(np.shape(part) == (1, answer[0].shape[1]) for part in answer)
        answer = answer if is_a_row_each else answer[0]
    if isinstance(answer, Tensor):
        return (answer.detach().cpu().double() if answer.is_floating_point() else answer.cpu()).numpy()
    return answer
