"""Bars by size, method and placement, with bootstrap intervals over tasks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bugfool.figures.results import where
from bugfool.figures.theme import PAPER_MARK, Drawn, panels, series_colour

Stated = Mapping[tuple[str, int], float]  # the paper's value for a placement and a size
_RESAMPLES = 2000


def bar_figure(runs: pd.DataFrame, measures: Mapping[str, str], stated: Stated | None = None) -> Drawn:
    """A row for each column in `measures` (with its axis label), and a column for each model.

    Every cell of a model must have the same tasks.
    """
    models = runs.groupby("model", sort=False)
    widths = [1 + 0.35 * len(group.drop_duplicates(["method", "placement", "size"])) for _, group in models]
    width = 7.5 / len(models)
    figure, axes = panels(len(measures), len(models), width, 2.6, sharey="row", width_ratios=widths)
    rows = []
    for number, (row, (measure, label)) in enumerate(zip(axes, measures.items(), strict=True)):
        row[0].set_ylabel(label)
        for panel, (model, group) in zip(row, models, strict=True):
            cells = _bars(panel, group, measure, (stated or {}) if number == 0 else {})
            rows += [{"model": model, "measure": measure, **cell} for cell in cells]
            if number == 0:
                count = group.task.nunique()
                tasks = f"{count} task{'s' * (count > 1)}"
                panel.set_title(f"{model.split('.')[0]}: the same {tasks} in each bar", pad=8)
        if runs[measure].max() > 1:
            row[0].set_ylim(0, 1.15 * runs[measure].max())
        else:
            row[0].set(ylim=(0, 1.15), yticks=np.linspace(0, 1, 6))
    _legend(figure, runs, any(row["paper"] is not None for row in rows))
    return figure, pd.DataFrame(rows)


def _bars(axes: Axes, runs: pd.DataFrame, measure: str, stated: Stated) -> list[dict[str, object]]:
    sizes = sorted(runs["size"].unique())
    series = runs.groupby(["method", "placement"], sort=False)
    width, cells = min(0.4, 0.8 / len(series)), []
    for number, ((method, placement), group) in enumerate(series):
        for column, size in enumerate(sizes):
            x = column + (number - (len(series) - 1) / 2) * width
            cell = where(group, size=size).dropna(subset=measure)
            weights = cell.examples if measure == "natural_share" else np.ones(len(cell))
            mean, low, high = _bootstrap(cell[measure].to_numpy(float), np.asarray(weights, float))
            axes.bar(x, mean, 0.9 * width, color=series_colour(method, placement))
            axes.vlines(x, low, high, color="0.2", linewidth=1)
            # The paper's number stands by its own method, or by `fast` where that ran alone.
            is_marked = method == ("paper" if (runs.method == "paper").any() else "fast")
            value = stated.get((placement.replace("optimised", "pepg"), size)) if is_marked else None
            if value is not None:
                axes.plot(x, value, **PAPER_MARK)
            _count(axes, x, np.nanmax([0, high, value or 0]), len(cell), len(where(group, size=size)))
            place = {"variant": group.variant.iloc[0], "placement": placement, "size": size}
            figures = {"tasks": len(cell), "mean": mean, "low": low, "high": high, "paper": value}
            cells.append(place | figures)
    axes.set(xlabel="patch size (px)", xlim=(-0.5, len(sizes) - 0.5))
    axes.set_xticks(range(len(sizes)), map(str, sizes))
    return cells


def _count(axes: Axes, x: float, top: float, measured: int, tasks: int) -> None:
    """A cost or a natural share exists only for some of the tasks."""
    text = "not run" if not tasks else f"n={tasks}" if measured == tasks else f"{measured} of {tasks}"
    axes.annotate(text, (x, top), (0, 4), textcoords="offset points", ha="center", fontsize=7)


def _bootstrap(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """The weighted mean, and its 95% percentile interval."""
    if not len(values):
        return np.nan, np.nan, np.nan
    picks = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    low, high = np.quantile(np.average(values[picks], 1, weights[picks]), [0.025, 0.975])
    return float(np.average(values, weights=weights)), low, high


def series_name(runs: pd.DataFrame) -> str:
    run = runs.iloc[0]
    trained_on = ", trained on" if run.trained_on else ""
    return f"{run.variant}, {run.placement}{trained_on} ({run.examples_wanted} examples)"


def _legend(figure: Figure, runs: pd.DataFrame, with_paper: bool) -> None:
    series = runs.groupby(["method", "placement"], sort=False)
    handles: list = [Patch(color=series_colour(*key), label=series_name(group)) for key, group in series]
    if with_paper:
        handles.append(Line2D([], [], label="the paper (Inception V3)", **PAPER_MARK))
    figure.legend(handles=handles, loc="outside upper center", ncols=2)
