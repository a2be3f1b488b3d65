"""report.html of an audit: one page, for a reader who will not run anything."""

import io
import math
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image
from torch import Tensor

from bugfool.analysis.intervals import share_interval
from bugfool.auditing.record import SAFE, Audit, is_fooled
from bugfool.classifiers.base import preprocessing
from bugfool.core.pictures import to_image
from bugfool.figures.pages import embedded, embedded_sound, write_page

_CLASSES = 20
_GALLERY = 6
_THUMBNAIL = (320, 320)


def write_audit_report(
    folder: Path, audit: Audit, table: pd.DataFrame, clean: Mapping[str, Callable[[], Tensor]]
) -> None:
    """`folder` holds the examples that `table` names, and `clean` reads each file's input."""
    sizes = sorted(audit.sizes, key=lambda size: size.strength)
    fooled, right = audit.counts(audit.worst)
    write_page(
        folder / "report.html",
        "audit.html.j2",
        audit=audit,
        sizes=sizes,
        fooled_interval=share_interval(fooled, right) if right else None,
        preprocessing=preprocessing(audit.model),
        advice=_advice(audit),
        classes=_classes(table, [size.size for size in sizes])[:_CLASSES],
        gallery=_gallery(folder, audit, table[is_fooled(table.outcome)], clean),
    )


def _advice(audit: Audit) -> dict[str, str]:
    """Up to three things to do, each with its command."""
    worst, folder = audit.worst, shlex.quote(audit.origin or "FOLDER")
    model = audit.model.get("arguments") or "--model MODEL"
    again = f"bugfool audit {folder} {model} {shlex.join(_options(audit))}"
    can_harden = audit.kind == "picture" and audit.counts(worst)[0] and not audit.inconclusive
    advice = [
        (audit.inconclusive, "Remove the cause named above, and audit again.", f"{again} --out audit-again"),
        (
            can_harden and audit.white_box,
            "Train the model against such patches. It needs other pictures of every class, and audits the "
            "model before and after.",
            f"bugfool harden TRAINING_FOLDER --held-out {folder} {model} "
            f"--size {max(audit.sizes, key=lambda size: size.strength).size} --out hardened.pt",
        ),
        (
            audit.inputs < audit.available,
            f"Audit every {audit.kind}, for a surer figure.",
            f"{again} --out audit-all",
        ),
        (
            can_harden and not audit.settings["defence"],
            "Measure what a published defence gains, and what it costs on clean pictures.",
            f"{again} --defence patchcleanser --out audit-defended",
        ),
        (
            worst.attacked_accuracy or audit.kind == "clip" or audit.settings["defence"],
            "Give the attack five times as long, to see whether the figure holds.",
            f"{again} --max-passes {5 * audit.settings['max_passes']} --out audit-longer",
        ),
        (
            True,
            "Check each new version of the model, and stop a release that does worse.",
            f"{again} --fail-under {math.floor(100 * worst.attacked_interval[0]) or 1}% --out audit-next",
        ),
    ]
    return dict([(text, command) for applies, text, command in advice if applies][:3])


def _options(audit: Audit) -> list[str]:
    """Those that make another audit measure the same thing."""
    settings = audit.settings
    options = {
        "--sizes": ",".join(size.size for size in audit.sizes),
        "--target": audit.target and f"#{settings['target']}",
        "--conditions": settings["conditions"],
        "--defence": settings["defence"],
        "--disguise": audit.disguise not in ("moths", "VB100") and audit.disguise,
    }
    return [word for option in options.items() if option[1] for word in option]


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
    shuffled = fooled.drop_duplicates("example").sample(frac=1, random_state=0)
    rows = shuffled.drop_duplicates("file")[:_GALLERY].to_dict("records")
    for row in rows:
        row["natural"] = None if pd.isna(row["natural"]) else bool(row["natural"])
        before = clean[row["file"]]()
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
