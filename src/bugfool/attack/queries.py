"""The model evaluations that attacks have cost."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from bugfool.classifiers.base import Classifier


class QueryCounter:
    """`spent` has a count for each of `problems` independent attacks, and each may spend `budget`."""

    def __init__(self, classifier: Classifier, problems: int, budget: int) -> None:
        self.classifier, self.budget = classifier, budget
        self.spent = torch.zeros(problems, dtype=torch.long)

    @property
    def spare(self) -> Tensor:
        return self.budget - self.spent

    def most_for(self, rows: int) -> int:
        """What one call can cost: a model with a fixed batch gets a short one padded."""
        return rows + self.classifier.reader.batches.least - 1

    @contextmanager
    def charging(self, problems: Tensor) -> Iterator[None]:
        """The block evaluates a row for each of these. A lone attack also pays for any padding."""
        before = self.classifier.passes
        try:
            yield
        finally:
            if len(self.spent) == 1:  # the classifier does not see the passes of a replayed graph
                self.spent += self.classifier.passes - before or len(problems)
            else:
                self.spent += problems.bincount(minlength=len(self.spent))
