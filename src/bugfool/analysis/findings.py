"""What one method's runs say about each kind of claim."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Literal

import pandas as pd
from scipy.stats import fisher_exact

from bugfool.analysis import published
from bugfool.analysis.intervals import Interval, mean_interval, share_interval
from bugfool.analysis.summary import pooled

Tables = Mapping[str, pd.DataFrame]
Outcome = Literal["agrees", "disagrees", "inconclusive", "not run"]

FEWEST_TASKS = 5
FEWEST_TASKS_FOR_A_RATE = 10


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    figure: str = "no result"
    tasks: int = 0
    interval: str = ""


NOT_RUN = Finding("not run")


def holds(condition: bool) -> Outcome:
    return "agrees" if condition else "disagrees"


def _against(ours: Interval, claimed: Interval) -> Outcome:
    if claimed[0] < ours[0] and ours[1] < claimed[1]:
        return "agrees"
    return "disagrees" if ours[1] < claimed[0] or claimed[1] < ours[0] else "inconclusive"


def _mean_over_tasks(values: pd.Series, claimed: Interval, figure: str) -> Finding:
    """Of shares, or of differences between shares, one for each task."""
    if (values := values.dropna()).empty:
        return NOT_RUN
    if len(values) < FEWEST_TASKS:
        return Finding("inconclusive", figure, len(values), "too few tasks")
    low, high = mean_interval(values.tolist())
    if claimed[1] == inf:
        text = f"a difference of {100 * low:+.1f} to {100 * high:+.1f} points"
    else:
        text = f"{max(0, low):.1%} to {high:.1%}"
    return Finding(_against((low, high), claimed), figure, len(values), text)


def _cell(table: pd.DataFrame, placement: str, size: int) -> pd.DataFrame:
    return table[(table.placement == placement) & (table["size"] == size)]


def _count(runs: pd.DataFrame) -> str:
    share = pooled(runs, "natural_share")
    notes = [f"{share:.0%} natural"] if pd.notna(share) else []
    if helped := (runs.solved & (runs.untouched > 0)).sum():
        notes.append(f"{runs.solved.sum() - helped} with no unoptimised example")
    return f"{runs.solved.sum()} of {len(runs)}" + (f" ({', '.join(notes)})" if notes else "")


def solved_count(tables: Tables, placement: str, size: int) -> Finding:
    if (runs := _cell(tables["attacks"], placement, size)).empty:
        return NOT_RUN
    ours, stated = int(runs.solved.sum()), published.SOLVED[placement, size]
    chance = fisher_exact([[ours, len(runs) - ours], [stated, published.TASKS - stated]]).pvalue
    # Among few tasks, none solved says nothing about a low rate.
    unseen = ours == 0 < stated and chance >= 0.05
    outcome = "inconclusive" if unseen or len(runs) < FEWEST_TASKS_FOR_A_RATE else holds(chance >= 0.05)
    low, high = share_interval(ours, len(runs))
    return Finding(outcome, _count(runs), len(runs), f"{low:.0%} to {high:.0%}")


def more_solved_with(tables: Tables, column: str, order: list) -> Finding:
    """The interval is of the last value's gain over the first, between runs that differ in nothing else."""
    runs, others = tables["attacks"], [key for key in ("task", "placement", "size") if key != column]
    rates = runs.astype({"solved": float}).pivot_table("solved", others, column)
    if not set(order) <= set(rates):
        return NOT_RUN
    rates = rates.dropna(subset=[order[0], order[-1]])
    paired = runs.merge(rates.index.to_frame(index=False))
    figure = "; ".join(f"{value}: {_count(paired[paired[column] == value])}" for value in order)
    found = _mean_over_tasks((rates[order[-1]] - rates[order[0]]).groupby("task").mean(), (0, inf), figure)
    if found.outcome == "agrees" and not rates[order].dropna().mean().is_monotonic_increasing:
        return Finding("inconclusive", figure, found.tasks, found.interval)
    return found


def sign_iterations(tables: Tables, placement: str) -> Finding:
    if (runs := _cell(tables["attacks"], placement, 128)).empty:
        return NOT_RUN
    stated, solved = published.SIGN_ITERATIONS[placement], runs[runs.solved]
    # An unsolved run would have needed more iterations than it had.
    span = runs.iterations.min(), runs.iterations.max() if runs.solved.all() else inf
    cost = f"median {solved.iterations.median():,.0f} of batch {runs.batch.max()}; " if len(solved) else ""
    text = f"all from {span[0]:,} " + (f"to {span[1]:,}" if runs.solved.all() else "up")
    outcome = _against(span, (stated / 2, stated * 2)) if len(runs) >= 3 else "inconclusive"
    return Finding(outcome, f"{cost}solved {_count(runs)}", len(runs), text)


def no_small_sign(tables: Tables) -> Finding:
    if (runs := tables["attacks"][tables["attacks"]["size"] == 32]).empty:
        return NOT_RUN
    fooled = runs.groupby("task").examples.sum() > 0
    low, high = share_interval(int(fooled.sum()), len(fooled))
    figure = f"{runs.examples.sum()} examples in up to {runs.iterations.max():,} iterations"
    outcome = holds(not fooled.any()) if fooled.any() or len(fooled) >= FEWEST_TASKS else "inconclusive"
    return Finding(outcome, figure, len(fooled), f"{low:.0%} to {high:.0%} of signs")


def random_relocates_better(tables: Tables) -> Finding:
    """Only where both placements found examples of one size on one task."""
    rates = tables["relocation"].pivot_table("success", ["task", "size"], "placement")
    if rates.shape[1] < 2 or (rates := rates.dropna().groupby("task").mean()).empty:
        return NOT_RUN
    figure = f"{rates.random.mean():.0%} against {rates.pepg.mean():.0%}"
    return _mean_over_tasks(rates.random - rates.pepg, (0, inf), figure)


def relocation_rate(tables: Tables) -> Finding:
    rates = _cell(tables["relocation"], "random", 64).success
    claimed = (published.RELOCATION / 2, published.RELOCATION * 2)
    return _mean_over_tasks(rates, claimed, f"{rates.mean():.0%}")


def limited_area(tables: Tables) -> Finding:
    areas = tables["heatmap"].groupby("task").working_area.mean()
    return _mean_over_tasks(areas, (-inf, 0.25), f"{areas.mean():.1%} of the picture")


def near_grad_cam(tables: Tables) -> Finding:
    masses = tables["gradcam"].groupby("task")[["found", "random"]].mean()
    figure = f"{masses.found.mean():.1%} of the mass against {masses.random.mean():.1%} at random"
    return _mean_over_tasks(masses.found - masses.random, (0, inf), figure)


def both_words(tables: Tables) -> Finding:
    if (runs := tables["attacks"][tables["attacks"].task < 2].drop_duplicates("task")).empty:
        return NOT_RUN
    figure = " and ".join(map(str, runs.examples)) + f" examples; solved {_count(runs)}"
    return Finding(holds((runs.examples > 0).all()), figure, len(runs))
