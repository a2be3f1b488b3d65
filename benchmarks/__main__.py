"""Run benchmarks, and write their tables and figure to results/benchmarks."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from benchmarks import audits, digits, first_example, interfaces, iterations, queries, variants
from benchmarks.contenders import Setup
from benchmarks.contest import contest
from bugfool.core.device import choose_device
from bugfool.core.names import DEFAULT_MODEL
from bugfool.core.provenance import hardware
from bugfool.core.tables import write_table

OUT = Path("results", "benchmarks")
SUITES = [
    "attacks",
    "iterations",
    "ingredients",
    "art",
    "queries",
    "query-signs",
    "query-time",
    "audits",
    "digits",
    "interfaces",
]


def main(
    suites: Annotated[
        list[str] | None, typer.Argument(help=f"Any of {', '.join(SUITES)}. Default: all.")
    ] = None,
    model: str = DEFAULT_MODEL,
    task: Annotated[list[int] | None, typer.Option(help="NIPS-17 tasks, from 1. Default: 26 to 35.")] = None,
    size: int = 128,
    examples: int = 100,
    placement: str = "optimised",
    conditions: str = "exact",
    contender: Annotated[
        list[str] | None,
        typer.Option(help="fast, paper; for queries: query, guided, label, Patch-RS."),
    ] = None,
    seconds: Annotated[float, typer.Option(help="A run is cut short after this long.")] = 600,
    budget: Annotated[int | None, typer.Option(help="Passes of a run. For queries, 500 by default.")] = None,
    pictures: Annotated[int, typer.Option(help="For audits.")] = 50,
    art_settings: Annotated[int, typer.Option(help="How many of ART's settings to try, best first.")] = 6,
    targeted: Annotated[bool, typer.Option(help="For queries.")] = False,
) -> None:
    setup = Setup(model, task or list(range(26, 36)), size, examples, placement, conditions, seconds, budget)
    tables = {
        "attacks": lambda: contest(setup, contender or ["fast", "paper"], OUT),
        "iterations": lambda: iterations.iteration_times(setup),
        "ingredients": lambda: variants.ingredients(setup),
        "art": lambda: first_example.against_art(setup, first_example.ART_SETTINGS[:art_settings]),
        "queries": lambda: queries.against_patch_rs(
            setup, contender or ["query", "guided", "Patch-RS"], budget or 500, targeted=targeted
        ),
        "query-signs": lambda: queries.stop_signs(setup, budget or 500),
        "query-time": lambda: queries.own_time(setup),
        "audits": lambda: audits.default_audit(model, pictures),
        "digits": digits.carlini_wagner_against_foolbox,
        "interfaces": interfaces.time_interfaces,
    }
    for suite in suites or SUITES:
        table: pd.DataFrame = tables[suite]()
        write_table(OUT / f"{suite}.csv", table.assign(**hardware(choose_device())))
        print(f"\n{suite}, on {hardware(choose_device())}\n{table.round(3).to_string(index=False)}")


if __name__ == "__main__":
    typer.run(main)
