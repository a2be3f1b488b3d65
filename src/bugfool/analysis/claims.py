"""Each claim of the paper and of the MNIST primer, and its verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pandas as pd

from bugfool.analysis import findings, published
from bugfool.analysis.findings import NOT_RUN, Finding, Tables, holds
from bugfool.analysis.grid import fullest_grid
from bugfool.analysis.intervals import share_interval
from bugfool.core.names import DEFAULT_MODEL

Standing = Literal["full", "reduced", "stand-in"]
NOT_TESTED = "not tested"
_VERDICTS = {
    ("agrees", "full"): "reproduced",
    ("disagrees", "full"): "not reproduced",
    ("agrees", "reduced"): "agrees at reduced scale",
    ("disagrees", "reduced"): "disagrees at reduced scale",
    ("inconclusive", "full"): "inconclusive",
    ("inconclusive", "reduced"): "inconclusive",
}


@dataclass(frozen=True)
class Claim:
    experiment: Literal["imagenet", "road_signs", "audio"]
    text: str
    stated: str
    rule: str
    find: Callable[[Tables], Finding]
    figure: str = "fig04_success"


_LEAD = "the interval of the lead lies above 0"
_CLAIMS = [
    *(
        Claim(
            "imagenet",
            f"ImageNet tasks solved with {placement} at {size} px",
            f"{count} of {published.TASKS}",
            "Fisher's exact test, p >= 0.05",
            partial(findings.solved_count, placement=placement, size=size),
        )
        for (placement, size), count in published.SOLVED.items()
    ),
    Claim(
        "imagenet",
        "Larger patches solve more tasks",
        "Figure 4",
        f"rising, and {_LEAD}",
        partial(findings.more_solved_with, column="size", order=[32, 64, 128]),
    ),
    Claim(
        "imagenet",
        "pepg solves more than random",
        "Figure 4",
        _LEAD,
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
        _LEAD,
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
    ),
    Claim(
        "imagenet",
        "A pepg patch works in a limited area",
        "Figure 10",
        "the interval lies under 25%",
        findings.limited_area,
        "fig10_heatmap",
    ),
    Claim(
        "imagenet",
        "pepg settles where Grad-CAM looks",
        "Figure 11",
        _LEAD,
        findings.near_grad_cam,
        "fig11_gradcam",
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
    """Verdicts come from the paper's method alone. Only its published settings can reproduce a claim."""
    rows, attacks = [], tables["attacks"]
    grid = fullest_grid(attacks[attacks.method == "paper"]) or fullest_grid(attacks)
    for claim in _CLAIMS:
        experiment = grid if claim.experiment == "imagenet" else claim.experiment
        paper, fast = (_restricted(tables, experiment, method) for method in ("paper", "fast"))
        runs = paper["attacks"]
        in_full = (runs.full_budget & runs.official_data).all()
        if claim.experiment == "imagenet":
            all_runs = attacks[attacks.experiment == experiment]
            in_full &= (runs.model == DEFAULT_MODEL).all() and all_runs.task.nunique() == published.TASKS
        model = next(iter(pd.concat([runs, fast["attacks"]]).model), "")
        row = _row(
            claim.text, claim.stated, claim.rule, model, claim.find(paper), _standing(real_data, in_full)
        )
        ours_fast = claim.find(fast).figure if len(fast["attacks"]) else ""
        rows.append(row | {"ours_fast": ours_fast, "figure": claim.figure})
    rows.append(_listening_row(tables["listening"], real_data) | {"figure": "audio_spectrograms"})
    rows += [row | {"figure": "mnist_accuracy"} for row in _digit_rows(tables["mnist"], real_data)]
    return pd.DataFrame(rows)


def _standing(real_data: bool, in_full: bool) -> Standing:
    return "stand-in" if not real_data else "full" if in_full else "reduced"


def _restricted(tables: Tables, experiment: str | None, method: str) -> Tables:
    of_runs = {name: table for name, table in tables.items() if "run" in table}
    chosen = {name: t[(t.experiment == experiment) & (t.method == method)] for name, t in of_runs.items()}
    if (chosen["attacks"].placement == "optimised").any():  # the method's own counterpart of PEPG
        chosen = {
            n: t[t.placement != "pepg"].replace({"placement": {"optimised": "pepg"}})
            for n, t in chosen.items()
        }
    return chosen | {"attacks": chosen["attacks"][chosen["attacks"].status != "already_target"]}


def _row(
    text: str, stated: str, rule: str, model: str, ours: Finding, standing: Standing
) -> dict[str, object]:
    return {
        "claim": text,
        "stated": stated,
        "ours": ours.figure,
        "tasks": ours.tasks,
        "interval": ours.interval,
        "verdict": _VERDICTS.get((ours.outcome, standing), NOT_TESTED),
        "model": model,
        "rule": rule,
    }


def _listening_row(listening: pd.DataFrame, real_data: bool) -> dict[str, object]:
    finding, heard = NOT_RUN, listening[listening.kind != "clean"]
    if answers := heard.answers.sum():
        original = heard.heard_original.sum()
        finding = Finding(
            holds(original == answers), f"{original} of {answers} answers", heard.participants.min()
        )
    standing = _standing(real_data, (heard.participants >= 25).all())
    return _row("Listeners hear the original word", "25 of 25 people", "all", "", finding, standing)


def _digit_rows(mnist: pd.DataFrame, real_data: bool) -> list[dict[str, object]]:
    def row(
        attack: str, text: str, stated: str, rule: str, agrees: Callable[[pd.Series], bool]
    ) -> dict[str, object]:
        finding, rows = NOT_RUN, mnist[mnist.attack == attack]
        if len(rows):
            digits, extremes = int(rows.digits.min()), (rows.accuracy.max(), rows.accuracy.min())
            low, high = share_interval(round(extremes[0] * digits), digits)
            figure = " to ".join(dict.fromkeys(f"{value:.2%}" for value in extremes))
            finding = Finding(
                holds(agrees(rows.accuracy)), figure, digits, f"{low:.2%} to {high:.2%}" * (len(rows) == 1)
            )
        return _row(
            text,
            stated,
            rule,
            "digit classifier",
            finding,
            _standing(real_data, (rows.digits == 10_000).all()),
        )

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
