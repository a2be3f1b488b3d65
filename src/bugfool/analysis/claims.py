"""Each claim of the paper and of the MNIST primer, and its verdicts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import pandas as pd

from bugfool.analysis import findings, published
from bugfool.analysis.findings import NOT_RUN, Finding, Tables, holds
from bugfool.analysis.grid import fullest_grid
from bugfool.analysis.intervals import share_interval
from bugfool.core.names import DEFAULT_MODEL

NOT_TESTED = "not tested"
_IN_FULL = {"paper": "reproduced", "fast": "replicated"}


@dataclass(frozen=True)
class Claim:
    experiment: Literal["imagenet", "road_signs", "audio"]
    text: str
    stated: str
    rule: str
    find: Callable[[Tables], Finding]
    figure: str = "fig04_success"
    replicable: bool = True  # another method's iterations say nothing about the paper's
    cells: Mapping[str, object] = field(default_factory=dict)  # the placement or size, if it uses only one


_ABOVE = "the interval of the difference lies above 0"
_CLAIMS = [
    *(
        Claim(
            "imagenet",
            f"ImageNet tasks solved with {placement} at {size} px",
            f"{count} of {published.TASKS}",
            "Fisher's exact test, p >= 0.05",
            partial(findings.solved_count, placement=placement, size=size),
            cells={"placement": placement, "size": size},
        )
        for (placement, size), count in published.SOLVED.items()
    ),
    Claim(
        "imagenet",
        "Larger patches solve more tasks",
        "Figure 4",
        f"rising, and {_ABOVE}",
        partial(findings.more_solved_with, column="size", order=[32, 64, 128]),
    ),
    Claim(
        "imagenet",
        "pepg solves more than random",
        "Figure 4",
        _ABOVE,
        partial(findings.more_solved_with, column="placement", order=["random", "pepg"]),
    ),
    *(
        Claim(
            "road_signs",
            f"Iterations for a stop sign with {placement} at 128 px",
            f"{count:,}",
            "every run within a factor of 2",
            partial(findings.sign_iterations, placement=placement),
            "fig03_road_signs",
            replicable=False,
        )
        for placement, count in published.SIGN_ITERATIONS.items()
    ),
    Claim(
        "road_signs",
        "A 32 px patch never fools the sign classifier",
        "0 examples",
        "none",
        findings.no_small_sign,
        "fig03_road_signs",
    ),
    Claim(
        "imagenet",
        "random survives relocation better than pepg",
        "Figure 7",
        _ABOVE,
        findings.random_relocates_better,
        "fig07_relocation",
    ),
    Claim(
        "imagenet",
        "Relocation rate with random at 64 px",
        "about 20%",
        "the interval lies within a factor of 2",
        findings.relocation_rate,
        "fig07_relocation",
        cells={"placement": "random", "size": 64},
    ),
    Claim(
        "imagenet",
        "A pepg patch works in a limited area",
        "Figure 10",
        "the interval lies under 25%",
        findings.limited_area,
        "fig10_heatmap",
        cells={"placement": "pepg"},
    ),
    Claim(
        "imagenet",
        "pepg settles where Grad-CAM looks",
        "Figure 11",
        _ABOVE,
        findings.near_grad_cam,
        "fig11_gradcam",
        cells={"placement": "pepg"},
    ),
    Claim(
        "audio",
        'Birdsong turns "yes" and "no" into "stop"',
        "both",
        "an example for each",
        findings.both_words,
        "audio_spectrograms",
    ),
]


def claims_table(tables: Tables, real_data: bool) -> pd.DataFrame:
    """The paper's method can reproduce a claim, and `fast` can replicate it, each only at full scale."""
    rows, attacks = [], tables["attacks"]
    grid = fullest_grid(attacks[attacks.method == "paper"]) or fullest_grid(attacks)
    for claim in _CLAIMS:
        experiment = grid if claim.experiment == "imagenet" else claim.experiment
        of_experiment = attacks[attacks.experiment == experiment]
        row = _row(claim.text, claim.stated, claim.rule, next(iter(of_experiment.model), ""), claim.figure)
        for method in _IN_FULL:
            chosen = _restricted(tables, experiment, method)
            runs = chosen["attacks"]
            in_full = _at_full_scale(claim, runs)
            finding = claim.find(chosen | {"attacks": runs[runs.status != "already_target"]})
            row |= _judged(finding, method, real_data and (claim.replicable or method == "paper"), in_full)
        rows.append(row)
    rows += [_listening_row(tables["listening"], real_data), *_digit_rows(tables["mnist"], real_data)]
    return pd.DataFrame(rows).astype({"tasks_fast": "Int64"})


def _restricted(tables: Tables, experiment: str | None, method: str) -> dict[str, pd.DataFrame]:
    of_runs = {name: table for name, table in tables.items() if "run" in table}
    chosen = {name: t[(t.experiment == experiment) & (t.method == method)] for name, t in of_runs.items()}
    if (chosen["attacks"].placement == "optimised").any():  # the method's own counterpart of PEPG
        renamed = {"placement": {"optimised": "pepg"}}
        chosen = {name: t[t.placement != "pepg"].replace(renamed) for name, t in chosen.items()}
    return chosen


def _at_full_scale(claim: Claim, runs: pd.DataFrame) -> bool:
    """Whether every cell that the claim uses has the paper's budget, data, model and tasks."""
    for column, value in claim.cells.items():
        runs = runs[runs[column] == value]
    in_full = runs.full_budget & runs.official_data
    if claim.experiment == "imagenet":
        tasks = runs.groupby(["placement", "size"]).task.transform("nunique")
        in_full &= (runs.model == DEFAULT_MODEL) & (tasks == published.TASKS)
    return bool(in_full.all())


def _row(text: str, stated: str, rule: str, model: str, figure: str) -> dict[str, object]:
    return {"claim": text, "stated": stated, "rule": rule, "model": model, "figure": figure}


def _judged(finding: Finding, method: str, counts: bool, in_full: bool) -> dict[str, object]:
    """One method's columns. Those of `fast` end in its name."""
    verdict: str = finding.outcome
    if not counts or verdict == "not run":
        verdict = NOT_TESTED
    elif verdict != "inconclusive":
        full = "not " * (verdict == "disagrees") + _IN_FULL[method]
        verdict = full if in_full else f"{verdict} at reduced scale"
    columns: dict[str, object] = {"verdict": verdict, "ours": finding.figure}
    columns |= {"tasks": finding.tasks, "interval": finding.interval}
    return {name + "_fast" * (method == "fast"): value for name, value in columns.items()}


def _listening_row(listening: pd.DataFrame, real_data: bool) -> dict[str, object]:
    row = _row("Listeners hear the original word", "25 of 25 people", "all do", "", "audio_spectrograms")
    for method in _IN_FULL:
        finding, heard = NOT_RUN, listening[listening.kind == method]
        if answers := heard.answers.sum():
            original = heard.heard_original.sum()
            figure = f"{original} of {answers} answers"
            finding = Finding(holds(original == answers), figure, heard.participants.min())
        row |= _judged(finding, method, real_data, (heard.participants >= 25).all())
    return row


def _digit_rows(mnist: pd.DataFrame, real_data: bool) -> list[dict[str, object]]:
    def row(
        attack: str, text: str, stated: str, rule: str, agrees: Callable[[pd.Series], bool]
    ) -> dict[str, object]:
        finding, rows = NOT_RUN, mnist[mnist.attack == attack]
        if len(rows):
            digits = int(rows.digits.min())
            extremes = (rows.accuracy.max(), rows.accuracy.min())
            low, high = share_interval(round(extremes[0] * digits), digits)
            figure = " to ".join(dict.fromkeys(f"{value:.2%}" for value in extremes))
            interval = f"{low:.2%} to {high:.2%}" * (len(rows) == 1)
            finding = Finding(holds(agrees(rows.accuracy)), figure, digits, interval)
        judged = _judged(finding, "paper", real_data, (rows.digits == 10_000).all())
        return _row(text, stated, rule, "digit classifier", "mnist_accuracy") | judged

    return [
        row("none", "MNIST primer: clean accuracy", "above 99%", "above 99%", lambda a: a.min() > 0.99),
        row(
            "FGSM",
            "MNIST primer: accuracy under FGSM",
            f"{published.FGSM_ACCURACY:.2%}, epsilon not given",
            "within the range of our epsilons",
            lambda a: a.min() <= published.FGSM_ACCURACY <= a.max(),
        ),
        row(
            "Carlini-Wagner",
            "MNIST primer: accuracy under Carlini-Wagner",
            "below 1%",
            "below 1%",
            lambda a: a.max() < 0.01,
        ),
    ]
