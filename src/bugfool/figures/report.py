"""report.html: the claims, the tables and the figures on one page."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from bugfool.analysis.claims import NOT_TESTED
from bugfool.analysis.summary import HEADLINES
from bugfool.figures.pages import embedded, embedded_sound, write_page
from bugfool.figures.results import Results
from bugfool.figures.shown import heard

_SHARES = {"natural_share", "survival", "control", "accuracy"}
_LATER_COLUMNS = ["figure", "tasks", "interval", "verdict_fast", "tasks_fast", "interval_fast"]  # of claims
_HEADINGS = {
    "variant": "method",
    "solved_with_none_untouched": "solved with no unoptimised example",
    "survival": "success under EOT",
    "control": "unoptimised",
    "classifier_passes": "passes",
    "untouched_accuracy": "accuracy under unoptimised moths",
    "attacked_accuracy": "robust accuracy",
}
_COUNTED = {  # each verdict, after "1" and after any other count
    "reproduced": ("is reproduced", "are reproduced"),
    "not reproduced": ("is not reproduced", "are not reproduced"),
    "replicated": ("is replicated", "are replicated"),
    "not replicated": ("is not replicated", "are not replicated"),
    "agrees at reduced scale": ("agrees at reduced scale", "agree at reduced scale"),
    "disagrees at reduced scale": ("disagrees at reduced scale", "disagree at reduced scale"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    NOT_TESTED: ("was not tested", "were not tested"),
}


def write_report(results: Results, captions: Mapping[str, Mapping[str, str]], drawn: Collection[str]) -> None:
    """Captions are by section and name. `drawn` names the figures that are part of these results."""

    def picture(name: str) -> str:
        return embedded((results.root / "figures" / f"{name}.png").read_bytes(), "image/png")

    sections = {
        section: [
            {"name": name, "caption": caption, "image": name in drawn and picture(name)}
            for name, caption in figures.items()
        ]
        for section, figures in captions.items()
    }
    claims = results.table("claims")
    cells, signs = results.table("cells"), results.table("road_signs")
    grid = ["variant", "placement", "size", *HEADLINES]
    tables = {
        "Road signs": signs.reindex(columns=[*grid, "paper_iterations", "paper_seconds"]),
        "ImageNet": cells[cells.experiment.isin(["inception", "light"])].reindex(columns=["model", *grid]),
        "Audio": cells[cells.experiment == "audio"].reindex(columns=["variant", "snr_wanted", *HEADLINES]),
        "Defences": results.table("defences").filter(regex="^(?!.*_(low|high)$)"),
        "MNIST": results.table("mnist"),
        "Training": results.table("classifiers"),
        "listening": results.table("listening"),
    }
    write_page(
        results.root / "report.html",
        "report.html.j2",
        answer=overall_answer(claims),
        claims=claims.reindex(columns=claims.columns.union(_LATER_COLUMNS)).fillna("").to_dict("records"),
        note=results.note,
        scale=results.scale,
        hardware=results.attacks.hardware.unique(),
        sections=sections,
        tables={name: _as_text(table) for name, table in tables.items()},
        players=_players(results),
    )


def overall_answer(claims: pd.DataFrame) -> str:
    """The primer's claims about MNIST are not the paper's, and are not counted."""
    own = claims[~claims.claim.str.startswith("MNIST")]
    paper, fast = (_counted(own.get(column, [])) for column in ("verdict", "verdict_fast"))
    if not paper and not fast:
        return f"This run tests none of the paper's {len(own)} claims."
    answer = f"Of the paper's {len(own)} claims, by its own method {paper or 'none was tested'}."
    return answer + (f" By bugfool's faster method, {fast}." if fast else "")


def _counted(verdicts: Iterable[str]) -> str:
    """Nothing, if no claim was tested."""
    if (counts := Counter(verdicts)).keys() <= {NOT_TESTED}:
        return ""
    *first, last = (f"{n} {words[n > 1]}" for verdict, words in _COUNTED.items() if (n := counts[verdict]))
    return f"{', '.join(first)}{' and ' * bool(first)}{last}"


def _as_text(table: pd.DataFrame) -> list[dict[str, str]]:
    def text(column: str, value: Any) -> str:
        if pd.isna(value):
            return "\N{EN DASH}"
        if column in _SHARES or column.endswith("_accuracy"):
            return f"{value:.2%}" if column == "accuracy" else f"{value:.0%}"
        return (
            str(value) if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        )

    return [
        {_HEADINGS.get(c, c).replace("_", " "): text(c, value) for c, value in row.items()}
        for row in table.to_dict("records")
    ]


def _players(results: Results) -> dict[str, str]:
    players = {}
    for run in heard(results.attacks).itertuples():
        result = results.result(run.run)
        players[f'"{run.clean_label}", clean'] = embedded_sound(result.overlay.clean[0])
        for example in result.attacked(slice(1)):
            players[f'"{run.clean_label}" read as "{run.target_label}": {run.variant}'] = embedded_sound(
                example
            )
    return players
