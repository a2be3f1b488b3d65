"""Figures that lay a map over a picture."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure

from bugfool.classifiers.labels import short_name
from bugfool.figures.results import Results, where
from bugfool.figures.theme import Drawn, panels, say, show
from bugfool.results.record import Result

_COLOUR_MAP = "viridis"
_ROOT_SCALE = PowerNorm(0.5, 0, 1)  # a top-1 among 1,000 classes can have a low confidence


def heatmaps(results: Results) -> Drawn:
    tables = [pd.DataFrame(columns=["run", "x", "y", "confidence"])]

    def draw(axes: Axes, run: pd.Series, result: Result) -> str:
        table = pd.read_csv(results.analysis("heatmap", run.run) / "table.csv")
        grid = table.pivot(index="y", columns="x", values="confidence")
        # The grid is shifted by half a pixel: imshow puts a pixel's centre, not its corner, on 0.
        xs, ys = grid.columns - 0.5, grid.index - 0.5
        axes.pcolormesh(xs, ys, grid, norm=_ROOT_SCALE, alpha=0.8, cmap=_COLOUR_MAP, rasterized=True)
        tables.append(table.assign(run=run.run))
        return short_name(run.target_label)

    return _maps(results, "heatmap", draw, "confidence in the target", _ROOT_SCALE), pd.concat(tables)


def grad_cams(results: Results) -> Drawn:
    masses = results.table("gradcam")

    def draw(axes: Axes, run: pd.Series, result: Result) -> str:
        cam = np.load(results.analysis("gradcam", run.run) / "map.npz")["map"]
        axes.imshow(cam.astype(float), cmap=_COLOUR_MAP, alpha=0.6)
        x, y, _ = result.examples.poses.T - 0.5
        axes.plot(x, y, "+", color="red", markersize=9)
        mass = where(masses, run=run.run).iloc[0]
        return f"covers {mass.found:.0%}; at random {mass.random:.0%}"

    return _maps(results, "gradcam", draw, "Grad-CAM, relative to its peak", Normalize(0, 1)), masses


def _maps(
    results: Results, kind: str, draw: Callable[[Axes, pd.Series, Result], str], legend: str, norm: Normalize
) -> Figure:
    runs = results.analysed(kind)
    rows = runs.groupby("task").ngroup()
    columns = runs.groupby(["method", "placement", "size"], sort=False).ngroup()
    figure, axes = panels(rows.max() + 1, columns.max() + 1, 1.95, 2.1)
    for row, column in set(np.ndindex(axes.shape)) - set(zip(rows, columns, strict=True)):
        axes.item(row, column).set_axis_off()
    for panel, (_, run) in zip(axes[rows, columns], runs.iterrows(), strict=True):
        heading = f"{run.variant}, {run['size']} px"
        if not run.examples:
            say(panel, "no example", f"{heading}\n")
            continue
        result = results.result(run.run)
        show(panel, result.attacked(slice(1))[0])
        panel.autoscale(False)
        panel.set_title(f"{heading}\n{draw(panel, run, result)}", fontsize=8)
    figure.colorbar(ScalarMappable(norm, _COLOUR_MAP), ax=axes, label=legend, shrink=0.8, aspect=30)
    return figure
