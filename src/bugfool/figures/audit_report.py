"""report.html of an audit: one page, for a reader who will not run anything."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import PercentFormatter
from PIL import Image

from bugfool.auditing.record import FOOLED, SAFE, Audit
from bugfool.classifiers.base import preprocessing
from bugfool.figures.pages import embedded, write_page
from bugfool.figures.theme import ACCURACY_COLOURS, panels, theme

_WEAKEST = 10
_GALLERY = 12
_THUMBNAIL = (320, 320)
_LINES = {"clean": "clean", "untouched": "untouched disguise, worst place found", "attacked": "under attack"}


def write_audit_report(folder: Path, audit: Audit, table: pd.DataFrame) -> None:
    """`folder` holds the examples that `table` names."""
    write_page(
        folder / "report.html",
        "audit.html.j2",
        audit=audit,
        preprocessing=preprocessing(audit.model),
        chart=_chart(audit),
        weakest=_weakest(table[table["size"] == audit.worst.size]),
        gallery=_gallery(folder, audit, table[table.outcome.isin(FOOLED)]),
    )


def _chart(audit: Audit) -> str:
    sizes = sorted(audit.sizes, key=lambda size: size.strength)
    with theme():
        figure, [[axes]] = panels(1, 1, 6.4, 3.2)
        for number, (name, label) in enumerate(_LINES.items()):
            places = [place + 0.04 * (number - 1) for place in range(len(sizes))]
            style: dict[str, Any] = {"color": ACCURACY_COLOURS[name], "clip_on": False}
            shares = [getattr(size, f"{name}_accuracy") for size in sizes]
            axes.plot(places, shares, marker="os^"[number], label=label, **style)
            axes.vlines(
                places, *zip(*(getattr(size, f"{name}_interval") for size in sizes), strict=True), **style
            )
        if sizes[0].certified_accuracy is not None:
            axes.plot([size.certified_accuracy for size in sizes], "kD:", label="certified", clip_on=False)
        along = "the patch's side" if audit.kind == "picture" else "how far the birdsong lies below the clip"
        axes.set(ylim=(0, 1), xlim=(-0.4, len(sizes) - 0.6), xlabel=along, ylabel="accuracy")
        axes.set_xticks(range(len(sizes)), [size.label for size in sizes])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper center", ncols=4)
        figure.savefig(file := io.BytesIO(), format="png")
    return embedded(file.getvalue(), "image/png")


def _weakest(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The lowest accuracy first, and of equals the class that the attack cost the most."""
    classes = [
        {
            "name": name,
            "inputs": len(own),
            "clean": (own.outcome != "wrong when clean").mean(),
            "attacked": own.outcome.isin(SAFE).mean(),
            "read_as": "".join(own.read_as.mode()[:1]),
            "fooled": own.outcome.isin(FOOLED).sum(),
        }
        for name, own in rows.groupby("class")
    ]
    return sorted(classes, key=lambda row: (row["attacked"], -row["fooled"]))[:_WEAKEST]


def _gallery(folder: Path, audit: Audit, fooled: pd.DataFrame) -> list[dict[str, Any]]:
    """Drawn by lot from each size, so that it is no choice of the best."""
    shuffled = fooled.sample(frac=1, random_state=0)
    shown = shuffled.groupby("size").head(max(1, _GALLERY // len(audit.sizes)))
    labels = {size.size: size.label for size in audit.sizes}
    return [
        {
            **row,
            "size": labels[row["size"]],
            "truth": row["class"],
            "natural": None if pd.isna(row["natural"]) else bool(row["natural"]),
            "source": _embedded(folder / row["example"]),
        }
        for row in shown.sort_index().sort_values("size", kind="stable").to_dict("records")
    ]


def _embedded(example: Path) -> str:
    if example.suffix == ".wav":
        return embedded(example.read_bytes(), "audio/wav")
    with Image.open(example) as picture:
        picture.thumbnail(_THUMBNAIL)
        picture.save(file := io.BytesIO(), "PNG")
    return embedded(file.getvalue(), "image/png")
