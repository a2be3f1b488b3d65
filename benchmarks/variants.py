"""What each ingredient of `fast` gives."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from benchmarks.contenders import Run, Setup, ours
from benchmarks.second_judge import second_opinion
from bugfool.analysis.summary import pooled
from bugfool.core.settings import PgdSettings, TextureSettings

INGREDIENTS: dict[str, dict[str, Any]] = {
    "all": {},
    "no symmetry": {"texture": TextureSettings(symmetry=0)},
    "all colours alike": {"texture": TextureSettings(colour=1, stray_colour=1)},
    "no shading": {"texture": TextureSettings(shading=0)},
    "draws in random order": {"texture": TextureSettings(reserve=1)},
    "epsilon at its limit": {"runners": PgdSettings(first_epsilon=PgdSettings().max_epsilon)},
    "no successive halving": {"runners": PgdSettings(count=1)},
    "batch 16": {"batch": 16},
    "random placement": {"placement": "random", "train_on": False},
}


def _over_tasks(setup: Setup, run: Callable[[int], Run]) -> dict[str, float]:
    runs = [run(number) for number in setup.tasks]
    table = pd.DataFrame([row | {"second_judge": second_opinion(patches)} for row, patches in runs])
    shares = {share: pooled(table, share) for share in ("natural_share", "second_judge")}
    return {
        "solved": (table.examples >= setup.examples).sum(),
        **table[["examples", "passes", "seconds"]].median(),
        **shares,
    }


def ingredients(setup: Setup) -> pd.DataFrame:
    """`fast` with one ingredient changed at a time."""
    return pd.DataFrame(
        {
            "variant": name,
            **_over_tasks(setup, lambda n, changes=changes: ours(setup, n, **changes)),
        }
        for name, changes in INGREDIENTS.items()
    )
