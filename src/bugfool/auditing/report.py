"""report.html of an audit: one page, for a reader who will not run anything."""

import io
import math
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import PercentFormatter
from PIL import Image
from torch import Tensor

from bugfool.analysis.intervals import share_interval
from bugfool.auditing.record import SAFE, Audit, is_fooled
from bugfool.classifiers.base import preprocessing
from bugfool.core.pictures import to_image
from bugfool.figures.pages import embedded, embedded_sound, write_page
from bugfool.figures.theme import COLOURS, panels, theme

_CLASSES = 20
_GALLERY = 6
_THUMBNAIL = (256, 256)


def write_audit_report(
    folder: Path, audit: Audit, table: pd.DataFrame, clean: Mapping[str, Callable[[], Tensor]]
) -> None:
    """`folder` holds the examples that `table` names, and `clean` reads each file's input."""
    sizes, (fooled, right) = sorted(audit.sizes, key=lambda size: size.strength), audit.counts(audit.worst)
    lines = {"clean": [size.clean_accuracy for size in sizes]}
    lines |= {"unoptimised": [size.untouched_accuracy for size in sizes]}
    lines |= {name: [size.by_conditions[name] for size in sizes] for name in reversed(audit.conditions)}
    lines |= {"free square": [size.square_accuracy or 0 for size in sizes]} if audit.kind == "picture" else {}
    write_page(
        folder / "report.html",
        "audit.html.j2",
        audit=audit,
        sizes=sizes,
        fooled_interval=share_interval(fooled, right) if right else None,
        preprocessing=preprocessing(audit.model),
        advice=_advice(audit),
        chart=accuracy_chart([size.label for size in sizes], lines),
        classes=_classes(table, [size.size for size in sizes])[:_CLASSES],
        gallery=_gallery(folder, audit, table[is_fooled(table.outcome)], clean),
    )


def accuracy_chart(sizes: list[str], lines: Mapping[str, list[float]]) -> str:
    with theme():
        figure, [[axes]] = panels(1, 1, 5.5, 2.8)
        width = 0.8 / len(lines)
        for number, (name, shares) in enumerate(lines.items()):
            places = [place + width * (number + 0.5) - 0.4 for place in range(len(sizes))]
            colour = "0.6" if name == "clean" else COLOURS[number % len(COLOURS)]
            bars = axes.bar(
                places, shares, 0.9 * width, color=colour, label=f" {name}"
            )  # "_x" would be hidden
            axes.bar_label(bars, fmt="{:.0%}", fontsize=7)
        axes.set(
            ylim=(0, 1.08),
            xlim=(-0.6, len(sizes) - 0.4),
            xlabel="size",
            ylabel="share that the model gets right",
        )
        axes.set_xticks(range(len(sizes)), sizes)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper center", ncols=3)
        figure.savefig(file := io.BytesIO(), format="png")
    return embedded(file.getvalue(), "image/png")


def _advice(audit: Audit) -> dict[str, str]:
    """Up to three things to do, each with its command."""
    worst, folder = audit.worst, shlex.quote(audit.origin or "FOLDER")
    model = audit.model.get("arguments") or "--model MODEL"
    again = f"bugfool audit {folder} {model} --sizes {','.join(size.size for size in audit.sizes)}"
    can_harden = audit.kind == "picture" and audit.counts(worst)[0] and not audit.inconclusive
    advice = [
        (audit.inconclusive, "Remove the cause named above, and audit again.", f"{again} --out audit-again"),
        (
            can_harden and audit.white_box,
            "Train the model against such patches. This also audits it before and after.",
            f"bugfool harden TRAINING_FOLDER --held-out {folder} {model} "
            f"--size {worst.size} --out hardened.pt",
        ),
        (
            audit.inputs < audit.available,
            "Audit every input, for a surer figure.",
            f"{again} --out audit-all",
        ),
        (
            can_harden and not audit.settings["defence"],
            "Measure what a published defence gains, and what it costs on clean pictures.",
            f"{again} --defence patchcleanser --out audit-defended",
        ),
        (
            worst.attacked_accuracy or audit.kind == "clip",
            "Give the attack five times as long, to see whether the figure holds.",
            f"{again} --max-passes {5 * audit.settings['max_passes']} --out audit-longer",
        ),
        (
            True,
            "Check each new version of the model, and stop a release that does worse at the largest size.",
            f"{again} --fail-under {math.floor(100 * worst.attacked_interval[0]) or 1}% --out audit-next",
        ),
    ]
    return dict([(text, command) for applies, text, command in advice if applies][:3])


def _classes(table: pd.DataFrame, sizes: list[str]) -> list[dict[str, Any]]:
    """The weakest first, by the mean over all sizes: at the largest, all may tie."""
    classes = [
        {
            "name": name,
            "inputs": own.file.nunique(),
            "clean": (own.outcome != "wrong when clean").mean(),
            "attacked": [own.outcome[own["size"] == size].isin(SAFE).mean() for size in sizes],
            "read_as": "".join(own.read_as.mode()[:1]),
        }
        for name, own in table.groupby("class")
    ]
    return sorted(
        classes, key=lambda row: (not row["clean"], sum(row["attacked"]), -row["clean"], -row["inputs"])
    )


def _gallery(
    folder: Path, audit: Audit, fooled: pd.DataFrame, clean: Mapping[str, Callable[[], Tensor]]
) -> list[dict[str, Any]]:
    """Drawn by lot, so that it is no choice of the best."""
    shown = (
        fooled.drop_duplicates("example").sample(frac=1, random_state=0).drop_duplicates("file")[:_GALLERY]
    )
    rows = shown.to_dict("records")
    for row in rows:
        row["natural"], before = (
            None if pd.isna(row["natural"]) else bool(row["natural"]),
            clean[row["file"]](),
        )
        if audit.kind == "clip":
            row["before"] = embedded_sound(before, audit.model["rate"])
            row["after"] = embedded((folder / row["example"]).read_bytes(), "audio/wav")
        else:
            with Image.open(folder / row["example"]) as after:
                row["before"], row["after"] = _thumbnail(to_image(before)), _thumbnail(after)
    return rows


def _thumbnail(picture: Image.Image) -> str:
    picture.thumbnail(_THUMBNAIL)
    picture.save(file := io.BytesIO(), "PNG")
    return embedded(file.getvalue(), "image/png")
