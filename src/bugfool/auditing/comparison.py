"""Audits side by side, on the inputs, sizes and conditions that they share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis.intervals import share_interval
from bugfool.auditing.record import SAFE, Audit, read_audit, read_rows
from bugfool.classifiers.base import preprocessing
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable


def write_comparison(folders: Sequence[Path], out: Path) -> pd.DataFrame:
    """Returns the page's table: a row for each audit, size and conditions."""
    from bugfool.auditing.report import accuracy_chart  # seaborn takes a second to import
    from bugfool.figures.pages import write_page

    if len({folder.resolve() for folder in folders}) < max(2, len(folders)):
        raise InputError("give two or more different audits to compare")
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    named = {printable(folder.resolve().name if distinct else str(folder)): folder for folder in folders}
    audits = {name: read_audit(folder) for name, folder in named.items()}
    sizes, conditions = _shared(audits)
    rows = _on_shared_inputs({name: read_rows(folder) for name, folder in named.items()})
    table = pd.DataFrame(
        _figures(name, audit, rows[name], size, each)
        for size in sizes
        for each in conditions
        for name, audit in audits.items()
    )
    worst = table[table.conditions == conditions[0]]
    with refusing(f"cannot write {out}", OSError):
        write_page(
            out,
            "comparison.html.j2",
            audits=audits,
            verdict=_verdict(worst, audits),
            preprocessing=preprocessing,
            rows=table.astype(object).where(table.notna(), None).to_dict("records"),
            chart=accuracy_chart(
                sizes, {name: list(own.robust) for name, own in worst.groupby("audit", sort=False)}
            ),
        )
    return table


def _shared(audits: dict[str, Audit]) -> tuple[list[str], list[str]]:
    """The sizes, rising, and the conditions, the attacker's easiest first."""
    (first, base), *others = audits.items()
    for name, audit in others:
        for key in ("kind", "target", "disguise"):
            if (ours := getattr(base, key)) != (theirs := getattr(audit, key)):
                raise InputError(
                    f"{first} and {name} cannot be compared: their {key} is {ours!r} and {theirs!r}"
                )
    rising = sorted(base.sizes, key=lambda size: size.strength)
    sizes = [size.size for size in rising if all(size.size in [s.size for s in a.sizes] for _, a in others)]
    conditions = [name for name in base.conditions if all(name in audit.conditions for _, audit in others)]
    if not sizes or not conditions:
        each = "; ".join(
            f"{n} has {', '.join([s.size for s in a.sizes] if not sizes else a.conditions)}"
            for n, a in audits.items()
        )
        raise InputError(
            f"these audits share no {'conditions' if sizes else 'size'}, so they cannot be compared: {each}"
        )
    return sizes, conditions


def _on_shared_inputs(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """One audit may be of a sample of another's inputs."""
    files = {name: set(rows.file) for name, rows in tables.items()}
    fewest = min(files, key=lambda name: len(files[name]))
    for name, own in files.items():
        if lacking := sorted(files[fewest] - own):
            raise InputError(
                f"{fewest} and {name} audited different inputs, such as {lacking[0]}, "
                "so they cannot be compared"
            )
    return {name: rows[rows.file.isin(files[fewest])] for name, rows in tables.items()}


def _figures(name: str, audit: Audit, rows: pd.DataFrame, size: str, conditions: str) -> dict[str, Any]:
    rows, [record] = rows[rows["size"] == size], [each for each in audit.sizes if each.size == size]
    robust = int(rows.get(f"{conditions}_outcome", rows.outcome).isin(SAFE).sum())
    return {
        **{"audit": name, "size": size, "conditions": conditions, "inputs": len(rows)},
        **{"clean": (rows.outcome != "wrong when clean").mean(), "robust": robust / len(rows)},
        **dict(zip(("low", "high"), share_interval(robust, len(rows)), strict=True)),
        **{"natural_share": record.natural_shares[conditions], "survival": record.survivals[conditions]},
    }


def _verdict(table: pd.DataFrame, audits: dict[str, Audit]) -> str:
    if doubtful := [name for name, audit in audits.items() if audit.inconclusive]:
        return f"This comparison is inconclusive, because the audit {doubtful[0]} is."
    # By the mean over sizes, since all may tie at the largest.
    means = table.groupby("audit", sort=False).robust.mean().sort_values(ascending=False, kind="stable")
    if means.iloc[0] == means.iloc[1]:
        return f"{means.index[0]} and {means.index[1]} do equally well under attack."
    best, second = (table[table.audit == name].set_index("size") for name in means.index[:2])
    size = (best.robust - second.robust).idxmax()
    sure = "" if best.low[size] > second.high[size] else " With so few inputs, that may be chance."
    return (
        f"{means.index[0]} does best under attack. "
        f"At a size of {size} it gets {best.robust[size]:.0%} right, "
        f"against {second.robust[size]:.0%} for {means.index[1]}.{sure}"
    )
