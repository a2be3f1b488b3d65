"""Audits side by side, on the inputs, sizes and conditions that they share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bugfool.analysis.intervals import share_interval
from bugfool.auditing.record import Audit, read_audit, read_rows, stays_right
from bugfool.classifiers.base import preprocessing
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable
from bugfool.figures.pages import write_page


def write_comparison(folders: Sequence[Path], out: Path) -> pd.DataFrame:
    """Returns the page's table: a row for each audit, size and conditions."""
    if len({folder.resolve() for folder in folders}) < max(2, len(folders)):
        raise InputError("give two or more different audits to compare")
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    named = {printable(folder.resolve().name if distinct else str(folder)): folder for folder in folders}
    audits = {name: read_audit(folder) for name, folder in named.items()}
    sizes, conditions = _shared(audits)
    tables = {name: read_rows(folder, audits[name]) for name, folder in named.items()}
    rows = _on_shared_inputs(audits, tables)
    table = pd.DataFrame(
        _figures(name, audit, rows[name], size, each)
        for size in sizes
        for each in conditions
        for name, audit in audits.items()
    )
    attacks = {(audit.settings["max_passes"], audit.format, audit.white_box) for audit in audits.values()}
    with refusing(f"cannot write {out}", OSError):
        write_page(
            out,
            "comparison.html.j2",
            audits=audits,
            verdict=_verdict(table[table.conditions == conditions[0]], audits),
            attacks_differ=len(attacks) > 1,
            preprocessing=preprocessing,
            rows=table.astype(object).where(table.notna(), None).to_dict("records"),
        )
    return table


def _shared(audits: dict[str, Audit]) -> tuple[list[str], list[str]]:
    """The sizes, rising, and the conditions, the attacker's easiest first."""
    (first, base), *others = audits.items()
    for name, audit in others:
        # A disguise may have moved, or have changed under its name. Format 1 has only the name.
        disguise = "disguise_checksum" if base.disguise_checksum and audit.disguise_checksum else "disguise"
        for key in ("kind", "target", disguise):
            if (ours := getattr(base, key)) != (theirs := getattr(audit, key)):
                raise InputError(
                    f"{first} and {name} cannot be compared: their {key} is {ours!r} and {theirs!r}"
                )
    meanings = [_sizes(audit) for _, audit in others]
    sizes = [size for size, meant in _sizes(base).items() if all(own.get(size) == meant for own in meanings)]
    conditions = [name for name in base.conditions if all(name in audit.conditions for _, audit in others)]
    if not sizes or not conditions:
        each = "; ".join(
            f"{n} has {', '.join(a.conditions if sizes else _sizes(a).values())}" for n, a in audits.items()
        )
        raise InputError(
            f"these audits share no {'conditions' if sizes else 'size'}, so they cannot be compared: {each}"
        )
    return sizes, conditions


def _sizes(audit: Audit) -> dict[str, str]:
    """What each means: so many pixels are another threat to a model with a smaller input."""
    side = min(audit.model["shape"][1:], default=0)
    rising = (size.size for size in sorted(audit.sizes, key=lambda size: size.strength))
    return {size: f"{size} of {side}" if size.endswith("px") else size for size in rising}


def _on_shared_inputs(audits: dict[str, Audit], tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """One audit may be of a sample of another's inputs."""
    fewest = min(audits, key=lambda name: audits[name].inputs)
    for name, rows in tables.items():
        # A checksum is of the input as the model got it, so it tells only where both got the same.
        alike = all(audits[name].model.get(k) == audits[fewest].model.get(k) for k in ("shape", "framing"))
        keys = ["file"] + ["checksum"] * (alike and "checksum" in rows and "checksum" in tables[fewest])
        ours, theirs = (set(each[keys].itertuples(index=False)) for each in (tables[fewest], rows))
        if lacking := sorted(ours - theirs):
            raise InputError(
                f"{fewest} and {name} cannot be compared: they audited different inputs, "
                f"such as {lacking[0][0]}"
            )
    return {name: rows[rows.file.isin(tables[fewest].file)] for name, rows in tables.items()}


def _figures(name: str, audit: Audit, rows: pd.DataFrame, size: str, conditions: str) -> dict[str, Any]:
    rows = rows[rows["size"] == size]
    [record] = [each for each in audit.sizes if each.size == size]
    robust = int(stays_right(rows, conditions).sum())
    return {
        **{"audit": name, "size": size, "conditions": conditions, "inputs": len(rows)},
        **{"clean": (rows.outcome != "wrong when clean").mean(), "robust": robust / len(rows)},
        **dict(zip(("low", "high"), share_interval(robust, len(rows)), strict=True)),
        **{"natural_share": record.natural_shares[conditions], "survival": record.survivals[conditions]},
    }


def _verdict(table: pd.DataFrame, audits: dict[str, Audit]) -> str:
    if doubtful := [name for name, audit in audits.items() if audit.inconclusive]:
        return f'This comparison is inconclusive, because the audit "{doubtful[0]}" is.'
    # By the mean over sizes, since all may tie at the largest.
    means = table.groupby("audit", sort=False).robust.mean().sort_values(ascending=False, kind="stable")
    first, second = means.index[:2]
    if means[first] == means[second]:
        return f'"{first}" and "{second}" do equally well under attack.'
    best, other = (table[table.audit == name].set_index("size") for name in (first, second))
    size = (best.robust - other.robust).idxmax()
    sure = "" if best.low[size] > other.high[size] else " With so few inputs, that may be chance."
    ours, theirs = f"{best.clean[size]:.0%}", f"{other.clean[size]:.0%}"
    if ours != theirs and best.clean[size] < other.clean[size]:
        sure += f" With no attack it does worse: {ours}, against {theirs}."
    return (
        f'"{first}" does best under attack: at a size of {size} it gets {best.robust[size]:.0%} right, '
        f'against {other.robust[size]:.0%} for "{second}".{sure}'
    )
