"""Figures that show examples."""

import pandas as pd
import torch
from matplotlib.axes import Axes

from bugfool.classifiers.labels import short_name
from bugfool.core.files import read_json
from bugfool.core.pictures import on_white, read_picture
from bugfool.figures.results import NotRun, Results, where
from bugfool.figures.shown import square_run
from bugfool.figures.theme import Drawn, panels, say, show, verdict
from bugfool.results.record import Result

_SHOWN = ["run", "clean_label", "target_label", "status", "examples", "natural_share", "control"]
_RELOCATED = 4


def show_clean(axes: Axes, result: Result) -> None:
    input_id = int(result.examples.input_ids[0]) if result.record.examples else 0
    clean = result.record.clean[input_id]
    show(axes, result.overlay.clean[input_id], f"clean\n{verdict(clean)}")


def show_example(axes: Axes, result: Result, heading: str) -> None:
    """The first example, never a chosen one."""
    if not result.record.examples:
        reason = "already the target" if result.record.status == "already_target" else "no example"
        return say(axes, reason, f"{heading}\n")
    return show(axes, result.attacked(slice(1))[0], f"{heading}\n{verdict(result.first_prediction())}")


def concept(results: Results) -> Drawn:
    run = results.attacks.sort_values("natural_share", ascending=False, kind="stable").iloc[:1]
    result = results.result(run.run.item())
    square = square_run(run.run.item())
    was_run = (results.root / "attacks" / square).exists()
    shown = {"with a free square": results.result(square)} if was_run else {}
    figure, [axes] = panels(1, 2 + len(shown), 2.4, 2.6)
    show_clean(axes[0], result)
    for panel, (heading, each) in zip(axes[1:], (shown | {"with a moth": result}).items(), strict=True):
        show_example(panel, each, heading)
    return figure, run[_SHOWN]


def moths(results: Results) -> Drawn:
    if not (results.root / "analysis" / "samples" / "metrics.json").exists():
        raise NotRun
    metrics = read_json(results.root / "analysis" / "samples" / "metrics.json")
    title = f"RGBA generator (KID on DINOv2 features: {metrics['kid_dinov2']:.2f})"
    sheets = {title: results.root / "analysis" / "samples"}
    for folder in sorted(results.tables.glob("wgan-*"), key=lambda path: (len(path.name), path.name)):
        sheets[f"WGAN-GP at {folder.name.removeprefix('wgan-')} px, used by paper"] = folder
    figure, axes = panels(len(sheets), 1, 8, 1.25, height_ratios=[2] + [1] * (len(sheets) - 1))
    figure.set_figheight(figure.get_figheight() + 0.7)
    for [row], (heading, folder) in zip(axes, sheets.items(), strict=True):
        show(row, on_white(read_picture(folder / "samples.png")[None] / 255)[0].clamp(0, 1), heading)
    return figure, pd.json_normalize(metrics)


def examples(results: Results) -> Drawn:
    runs = results.attacks
    sizes = sorted(runs["size"].unique())
    series = runs.groupby(["model", "variant", "placement"], sort=False)
    figure, axes = panels(len(series), 1 + len(sizes), 2.0, 2.15)
    for row, ((model, variant, placement), cells) in zip(axes, series, strict=True):
        show_clean(row[0], results.result(cells.run.iloc[0]))
        row[0].set_ylabel(f"{model.split('.')[0]}\n{variant}, {placement}", fontsize=8)
        for panel, size in zip(row[1:], sizes, strict=True):
            cell = where(cells, size=size)
            if cell.empty:
                say(panel, "not run", f"{size} px\n")
            else:
                share = cell.natural_share.item()
                heading = f"{size} px" + (f", {share:.0%} natural" if pd.notna(share) else "")
                show_example(panel, results.result(cell.run.item()), heading)
    return figure, runs[_SHOWN]


def relocated(results: Results) -> Drawn:
    """For each method, the example that most often survived, and where it did."""
    series = results.analysed("relocation").groupby(["variant", "placement"], sort=False)
    rates = results.table("relocation")
    figure, axes = panels(len(series), 1 + _RELOCATED, 1.8, 2.05)
    shown = [pd.DataFrame(columns=["run", "example", "x", "y", "angle"])]
    for row, ((variant, placement), runs) in zip(axes, series, strict=True):
        row[0].set_ylabel(f"{variant}, {placement}", fontsize=8)
        measured = rates[rates.run.isin(runs.run)]
        for panel in row:
            say(panel, "fails at the other\nplaces tried" if len(measured) else "no example")
        if measured.empty:
            continue
        run = measured.run[measured.success.idxmax()]
        result = results.result(run)
        trials = pd.read_csv(results.analysis("relocation", run) / "table.csv")
        example = trials.groupby("example").success.sum().idxmax()
        hits = where(trials, example=example, success=True)[:_RELOCATED]
        label = short_name(where(runs, run=run).target_label.item())
        row[0].clear()
        row[0].set_ylabel(f"{variant}, {placement}", fontsize=8)
        show(row[0], result.attacked(slice(example, example + 1))[0], f"as found\n{label}")
        poses = torch.tensor(hits[["x", "y", "angle"]].to_numpy()).float()
        for panel, pose in zip(row[1:], poses, strict=False):
            panel.clear()
            patch = result.examples.patches[example][None]
            show(panel, result.overlay.render(torch.tensor([0]), patch, pose[None])[0], f"relocated\n{label}")
        shown.append(hits.drop(columns="success").assign(run=run))
    return figure, pd.concat(shown)
