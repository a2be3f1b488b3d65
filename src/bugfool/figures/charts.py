"""Charts of the picture experiments and of training."""

import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from bugfool.analysis import published
from bugfool.analysis.grid import on_shared_tasks
from bugfool.analysis.summary import cells_table
from bugfool.figures.bars import bar_figure
from bugfool.figures.results import Results, required
from bugfool.figures.theme import Drawn, panels, series_colour

_NATURAL = {"natural_share": "natural share"}
_AGAINST_NATURAL = {"xlim": (-0.05, 1.05), "ylim": (-0.05, 1.05), "xlabel": "natural share of the examples"}


def success(results: Results) -> Drawn:
    runs = results.attacks
    runs = runs.assign(solved=runs.solved.where(runs.status != "already_target"))
    stated = {cell: solved / published.TASKS for cell, solved in published.SOLVED.items()}
    return bar_figure(runs, {"solved": "share of tasks solved", **_NATURAL}, stated)


def iterations(results: Results) -> Drawn:
    costs = {
        "iterations": "iterations of a solved task",
        "classifier_passes": "passes of a solved task",
    }
    runs = results.attacks
    return bar_figure(runs.assign(**{cost: runs[cost].where(runs.solved) for cost in costs}), costs)


def relocation(results: Results) -> Drawn:
    runs = results.attacks.merge(results.table("relocation")[["run", "success"]], on="run", how="left")
    # Examples that were not relocated must not pass for none.
    runs = required(on_shared_tasks(runs[runs.success.notna() | (runs.examples == 0)]))
    stated = {("random", 64): published.RELOCATION}
    return bar_figure(runs, {"success": "success after relocation", **_NATURAL}, stated)


def success_against_naturalness(results: Results) -> Drawn:
    cells = cells_table(results.attacks)
    cells = cells.assign(success=cells.solved / cells.tasks)
    models = cells.groupby("model", sort=False)
    figure, [axes] = panels(1, len(models), 2.9, 3.3, sharey=True)
    handles = {}
    for panel, (model, group) in zip(axes, models, strict=True):
        for key, series in group.groupby(["method", "placement"], sort=False):
            marker = "s" if key[1] == "random" else "o"
            style = {"color": series_colour(*key), "marker": marker, "alpha": 0.75}
            areas = series["size"] ** 1.5 / 8
            panel.scatter(series.natural_share, series.success, areas, clip_on=False, **style)
            handles[", ".join(key)] = panel.scatter([], [], **style)
        empty = int(group.natural_share.isna().sum())
        note = f"{empty} of {len(group)} cells have no example" if empty else ""
        panel.set(title=f"{model.split('.')[0]}, n={group.tasks.max()}\n{note}", **_AGAINST_NATURAL)
    axes[0].set_ylabel("share of tasks solved")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=2)
    return figure, cells


def survival(results: Results) -> Drawn:
    runs = required(results.table("survival"))
    models = runs.groupby("model", sort=False)
    figure, [axes] = panels(1, len(models), 3.3, 3.2, sharey=True)
    for panel, (model, group) in zip(axes, models, strict=True):
        for marker, (conditions, series) in zip("os^", group.groupby("conditions", sort=False), strict=False):
            label = f"{conditions}: {series.solved.sum()} of {len(series)} solved"
            panel.scatter(series.natural_share, series.survival, 50, marker=marker, alpha=0.7, label=label)
        panel.set(title=model.split(".")[0], **_AGAINST_NATURAL)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
    axes[0].set_ylabel("success rate under transformation")
    columns = ["run", "conditions", "status", "examples", "classifier_passes", "survival", "natural_share"]
    return figure, runs[columns]


def pepg_progress(results: Results) -> Drawn:
    runs = results.attacks
    series = runs.groupby("variant", sort=False)
    figure, axes = panels(2, len(series), 3.6, 2.2, sharex="col")
    tables = []
    for (rewards, sigmas), (variant, group) in zip(axes.T, series, strict=True):
        for run in group.itertuples():
            history = pd.read_csv(results.root / "attacks" / run.run / "history.csv")
            smooth = history.reward.rolling(1 + len(history) // 50, min_periods=1).mean()
            rewards.plot(history.iteration, smooth, linewidth=1, label=f"task {run.task}")
            sigmas.plot(history.iteration, history.sigma, linewidth=1)
            tables.append(history.assign(run=run.run))
        rewards.set(title=f"{variant}, {runs['size'].max()} px", ylabel="reward (minus the loss)")
        sigmas.set(xlabel="iteration", ylabel="sigma, mean of x, y and angle", ylim=(0, None))
        sigmas.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes[0, 0].legend()
    return figure, pd.concat(tables)


def training(results: Results) -> Drawn:
    curves = required(results.table("training"))
    networks = curves.groupby("network", sort=False)
    figure, axes = panels(-(-len(networks) // 4), min(4, len(networks)), 2.6, 2.3)
    for panel in axes.flat[len(networks) :]:
        panel.remove()
    for panel, (network, curve) in zip(axes.flat, networks, strict=False):
        sns.lineplot(curve, x="step", y="value", hue="loss", ax=panel, linewidth=1, estimator=None)
        panel.set(title=network, ylabel="loss")
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        panel.legend(fontsize=7)
    return figure, curves
