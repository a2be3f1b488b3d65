"""Each claim of the paper and of the MNIST primer, held against the results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd
from scipy.stats import fisher_exact

from bugfool.analysis.summary import fullest_grid, pooled
from bugfool.core.names import DEFAULT_MODEL

Tables = Mapping[str, pd.DataFrame]
Finding = tuple[str, bool] | None  # our figure and whether it agrees; None if nothing was run

PAPER_SOLVED = {("pepg", 128): 49, ("pepg", 32): 5, ("random", 32): 0}
PAPER_TASKS = 50
PAPER_SIGN_ITERATIONS = {"pepg": 753, "random": 5340}
PAPER_SIGN_SECONDS = {"pepg": 6 * 60, "random": 60 * 60}
PAPER_RELOCATION = 0.2
PRIMER_FGSM_ACCURACY = 0.3869
NOT_TESTED = "not tested at this scale"


@dataclass(frozen=True)
class Claim:
    experiment: str  # "imagenet" stands for the fullest ImageNet grid
    text: str
    stated: str
    rule: str
    check: Callable[[Tables], Finding]


def _cell(table: pd.DataFrame, placement: str, size: int) -> pd.DataFrame:
    return table[(table.placement == placement) & (table["size"] == size)]


def _count(runs: pd.DataFrame) -> str:
    share = pooled(runs, "natural_share")
    return f"{runs.solved.sum()} of {len(runs)}" + (f" ({share:.0%} natural)" if pd.notna(share) else "")


def _solved(placement: str, size: int) -> Claim:
    stated = PAPER_SOLVED[placement, size]

    def check(tables: Tables) -> Finding:
        if (runs := _cell(tables["attacks"], placement, size)).empty:
            return None
        ours = int(runs.solved.sum())
        chance = fisher_exact([[ours, len(runs) - ours], [stated, PAPER_TASKS - stated]]).pvalue
        return _count(runs), chance >= 0.05 and (ours > 0 or stated == 0)

    text = f"ImageNet tasks solved with {placement} at {size} px"
    return Claim("imagenet", text, f"{stated} of {PAPER_TASKS}", "Fisher's exact test, p >= 0.05", check)


def _rises_with(column: str, order: list) -> Callable[[Tables], Finding]:
    def check(tables: Tables) -> Finding:
        groups = [tables["attacks"][tables["attacks"][column] == value] for value in order]
        if any(group.empty for group in groups):
            return None
        rates = [group.solved.mean() for group in groups]
        text = "; ".join(f"{value}: {_count(group)}" for value, group in zip(order, groups, strict=True))
        return text, rates == sorted(rates) and rates[0] < rates[-1]

    return check


def _sign_iterations(placement: str) -> Claim:
    stated = PAPER_SIGN_ITERATIONS[placement]

    def check(tables: Tables) -> Finding:
        if (runs := _cell(tables["attacks"], placement, 128)).empty:
            return None
        median = runs[runs.solved].iterations.median()
        cost = f"{median:,.0f} with batch {runs.batch.max()}" if pd.notna(median) else "none"
        return f"{cost}; solved {_count(runs)}", stated / 2 <= median <= stated * 2

    text = f"Iterations for a stop sign with {placement} at 128 px"
    return Claim("road_signs", text, f"{stated:,}", "median within a factor of 2", check)


def _no_small_sign(tables: Tables) -> Finding:
    runs = tables["attacks"][tables["attacks"]["size"] == 32]
    return (f"{runs.examples.sum()} examples", runs.examples.sum() == 0) if len(runs) else None


def _random_is_robust(tables: Tables) -> Finding:
    rates = tables["relocation"].groupby("placement").success.mean()
    return (
        (f"{rates['random']:.0%} against {rates['pepg']:.0%}", rates["random"] > rates["pepg"])
        if len(rates) == 2
        else None
    )


def _relocation_rate(tables: Tables) -> Finding:
    rate = _cell(tables["relocation"], "random", 64).success.mean()
    return (f"{rate:.0%}", PAPER_RELOCATION / 2 <= rate <= PAPER_RELOCATION * 2) if pd.notna(rate) else None


def _limited_area(tables: Tables) -> Finding:
    area = tables["heatmap"].working_area.mean()
    return (f"{area:.1%} of the picture", area < 0.25) if pd.notna(area) else None


def _near_grad_cam(tables: Tables) -> Finding:
    found, random = tables["gradcam"].found.mean(), tables["gradcam"].random.mean()
    return (
        (f"{found:.1%} of the mass against {random:.1%} at random", found > random)
        if pd.notna(found)
        else None
    )


def _both_words(tables: Tables) -> Finding:
    runs = tables["attacks"][tables["attacks"].task < 2].drop_duplicates("task")
    return (_count(runs), bool((runs.examples > 0).all())) if len(runs) else None


_CLAIMS = [
    *(_solved(*cell) for cell in PAPER_SOLVED),
    Claim(
        "imagenet",
        "Larger patches solve more tasks",
        "Figure 4",
        "rising",
        _rises_with("size", [32, 64, 128]),
    ),
    Claim(
        "imagenet",
        "pepg solves more than random",
        "Figure 4",
        "more",
        _rises_with("placement", ["random", "pepg"]),
    ),
    *(_sign_iterations(placement) for placement in PAPER_SIGN_ITERATIONS),
    Claim(
        "road_signs", "A 32 px patch never fools the sign classifier", "0 examples", "none", _no_small_sign
    ),
    Claim("imagenet", "random survives relocation better than pepg", "Figure 7", "more", _random_is_robust),
    Claim(
        "imagenet",
        "Relocation rate with random at 64 px",
        "about 20%",
        "within a factor of 2",
        _relocation_rate,
    ),
    Claim("imagenet", "A pepg patch works in a limited area", "Figure 10", "under 25%", _limited_area),
    Claim(
        "imagenet", "pepg settles where Grad-CAM looks", "Figure 11", "more than at random", _near_grad_cam
    ),
    Claim("audio", 'Birdsong turns "yes" and "no" into "stop"', "both", "an example for each", _both_words),
]


def claims_table(tables: Tables, real_data: bool) -> pd.DataFrame:
    """Only the published method, at its full budget on the official data, earns a verdict."""
    rows = []
    for claim in _CLAIMS:
        experiment = fullest_grid(tables["attacks"]) if claim.experiment == "imagenet" else claim.experiment
        paper, fast = (_restricted(tables, experiment, method) for method in ("paper", "fast"))
        runs = paper["attacks"]
        faithful = real_data and ((runs.variant == "paper") & runs.full_budget & runs.official_data).all()
        if claim.experiment == "imagenet":
            faithful = faithful and (runs.model == DEFAULT_MODEL).all() and runs.task.nunique() == PAPER_TASKS
        model = next(iter(pd.concat([runs, fast["attacks"]]).model), "")
        rows.append(
            _row(claim.text, claim.stated, claim.rule, model, claim.check(paper), faithful, claim.check(fast))
        )
    return pd.DataFrame(
        [*rows, _listening_row(tables["listening"], real_data), *_digit_rows(tables["mnist"], real_data)]
    )


def _restricted(tables: Tables, experiment: str | None, method: str) -> Tables:
    of_runs = {name: table for name, table in tables.items() if "run" in table}
    chosen = {name: t[(t.experiment == experiment) & (t.method == method)] for name, t in of_runs.items()}
    return chosen | {"attacks": chosen["attacks"][chosen["attacks"].status != "already_target"]}


def _row(
    text: str, stated: str, rule: str, model: str, ours: Finding, faithful: bool, fast: Finding = None
) -> dict[str, str]:
    verdict = ("reproduced" if ours[1] else "not reproduced") if ours and faithful else NOT_TESTED
    figures = {"ours": ours[0] if ours else "no result", "ours_fast": fast[0] if fast else ""}
    return {"claim": text, "stated": stated, **figures, "model": model, "verdict": verdict, "rule": rule}


def _listening_row(listening: pd.DataFrame, real_data: bool) -> dict[str, str]:
    finding, heard = None, listening[listening.kind != "clean"]
    if answers := heard.answers.sum():
        original = heard.heard_original.sum()
        finding = f"{original} of {answers} answers", original == answers
    enough = real_data and (heard.participants >= 25).all()
    return _row(
        "Listeners hear the original word",
        "25 of 25 people",
        "all, of 25 people or more",
        "",
        finding,
        enough,
    )


def _digit_rows(mnist: pd.DataFrame, real_data: bool) -> list[dict[str, str]]:
    def row(
        attack: str, text: str, stated: str, rule: str, agrees: Callable[[pd.Series], bool]
    ) -> dict[str, str]:
        rows = mnist[mnist.attack == attack]
        span = " to ".join(
            dict.fromkeys(f"{value:.2%}" for value in (rows.accuracy.max(), rows.accuracy.min()))
        )
        finding = (f"{span} on {rows.digits.min():,} digits", agrees(rows.accuracy)) if len(rows) else None
        return _row(
            text, stated, rule, "digit classifier", finding, real_data and (rows.digits == 10_000).all()
        )

    return [
        row("none", "MNIST primer: clean accuracy", "above 99%", "above 99%", lambda a: a.min() > 0.99),
        row(
            "FGSM",
            "MNIST primer: accuracy under FGSM",
            f"{PRIMER_FGSM_ACCURACY:.2%}, epsilon not given",
            "within the range of our epsilons",
            lambda a: a.min() <= PRIMER_FGSM_ACCURACY <= a.max(),
        ),
        row(
            "Carlini-Wagner",
            "MNIST primer: accuracy under Carlini-Wagner",
            "below 1%",
            "below 1%",
            lambda a: a.max() < 0.01,
        ),
    ]
