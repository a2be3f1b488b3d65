"""95% intervals."""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads scipy.stats, a second of work, on first use

Interval = tuple[float, float]


def share_interval(successes: int, trials: int) -> Interval:
    """Clopper-Pearson."""
    low, high = scipy.stats.binomtest(successes, trials).proportion_ci()
    return float(low), float(high)


def mean_interval(values: Sequence[float]) -> Interval:
    """Student's. One value gives no bound."""
    if len(values) < 2:
        return -np.inf, np.inf
    reach = scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)
    return float(np.mean(values) - reach), float(np.mean(values) + reach)
