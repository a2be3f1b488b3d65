"""audit.json: the rows of an audit as a few figures, and in words."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from bugfool.analysis.intervals import Interval, share_interval
from bugfool.auditing.examination import SURVIVAL_VIEWS
from bugfool.auditing.threats import Threat
from bugfool.classifiers.base import preprocessing

FORMAT = 1
_TOLERATED = 0.05  # of the inputs
AUDIT = "audit.json"
FOOLED = ("untouched", "gradient", "query")
KINDS = ("clean", "untouched", "attacked")  # of accuracy
SAFE = ("not fooled", "certified")
COLUMNS = ["file", "class", "size", "clean", "outcome", "read_as", "trials", "natural", "survival", "example"]


class SizeRecord(BaseModel):
    """Accuracies are shares of all inputs, with 95% intervals. docs/audit.md describes each field."""

    size: str
    amount: float
    unit: str
    clean_accuracy: float
    clean_interval: Interval
    untouched_accuracy: float
    untouched_interval: Interval
    attacked_accuracy: float
    attacked_interval: Interval
    undefended_accuracy: float | None
    certified_accuracy: float | None
    fooled: dict[str, int]
    fooled_late: int
    without_gradient: int
    natural_share: float | None
    survival: float | None
    survival_views: int

    @classmethod
    def of(cls, threat: Threat, table: pd.DataFrame) -> "SizeRecord":
        rows = table[table["size"] == threat.name].reindex(
            columns=[*COLUMNS, "right_undefended", "no_gradient"]
        )
        outcome, fooled = rows.outcome, rows[rows.outcome.isin(FOOLED)]
        right = {
            "clean": outcome != "wrong when clean",
            "untouched": ~outcome.isin(["wrong when clean", "untouched"]),
            "attacked": outcome.isin(SAFE),
        }
        return cls(
            size=threat.name,
            amount=threat.amount,
            unit=threat.UNIT,
            **{f"{name}_accuracy": each.mean() for name, each in right.items()},
            **{f"{name}_interval": share_interval(each.sum(), len(rows)) for name, each in right.items()},
            undefended_accuracy=_share(rows.right_undefended),
            certified_accuracy=(
                (outcome == "certified").mean() if threat.settings.defence == "patchcleanser" else None
            ),
            fooled={name: (outcome == name).sum() for name in FOOLED},
            fooled_late=((outcome != "untouched") & (rows.trials > threat.settings.max_passes / 2)).sum(),
            without_gradient=(outcome.isin(SAFE) & rows.no_gradient.notna()).sum(),
            natural_share=_share(fooled.natural),
            survival=_share(fooled.survival),
            survival_views=SURVIVAL_VIEWS * len(fooled),
        )

    @property
    def label(self) -> str:
        plain = f"{self.amount:g} {self.unit}"
        return f"{self.size} ({plain})" if self.size.endswith("%") else plain

    @property
    def strength(self) -> float:
        return -self.amount if self.unit == "dB" else self.amount

    def summary(self) -> str:
        low, high = self.attacked_interval
        optional = {
            "clean without the defence": self.undefended_accuracy,
            "certified": self.certified_accuracy,
            "natural share": self.natural_share,
            "survival": self.survival,
        }
        return "; ".join(
            [
                f"{self.label}: clean {self.clean_accuracy:.1%}",
                f"untouched at most {self.untouched_accuracy:.1%}",
                f"attacked at most {self.attacked_accuracy:.1%} ({low:.1%} to {high:.1%})",
                *(f"{name} {share:.1%}" for name, share in optional.items() if share is not None),
            ]
        )


class Audit(BaseModel):
    format: int = FORMAT
    kind: str  # "picture" or "clip"
    inputs: int
    classes_tested: int
    classes: int
    sizes: list[SizeRecord]
    untouched_trials: int
    target: str | None
    not_judged: str | None
    left_out: dict[str, str]
    inconclusive: list[str] = []  # each reason why the figures cannot be trusted
    seconds: float
    model: dict[str, Any]
    disguise: str
    disguise_checksum: str | None = None
    settings: dict[str, Any]
    versions: dict[str, str | None]
    hardware: dict[str, str | int]
    files: dict[str, str] = {}  # the SHA-256 of each

    @property
    def worst(self) -> SizeRecord:
        """Of sizes that tie, the least noticeable."""
        return min(self.sizes, key=lambda s: (s.attacked_accuracy, s.strength))

    def verdict(self) -> str:
        worst = self.worst
        counted = f' and cannot be made to read as "{self.target}"' if self.target else " under attack"
        if self.inconclusive:
            return " ".join(["Inconclusive.", *self.inconclusive])
        return (
            f"At most {_rounded_up(worst.attacked_accuracy)}% of {self.inputs:,} {self.kind}s stay right"
            f"{counted} at {worst.label}, against {worst.clean_accuracy:.0%} when clean."
        )

    def doubts(self, unreadable: int, white_box: bool) -> list[str]:
        """What `inconclusive` holds. A model that only answers queries is audited as such."""
        masked = max(size.without_gradient for size in self.sizes)
        clean = max(size.undefended_accuracy or size.clean_accuracy for size in self.sizes)
        doubts = {
            f"The model's gradient was missing or did not help on {masked:,} {self.kind}s that stayed "
            "right, so the strongest attack could not work (gradient masking). Audit it without the layers "
            "that hide the gradient.": white_box and masked > _TOLERATED * self.inputs,
            f"{unreadable:,} of {unreadable + self.inputs:,} {self.kind}s could not be read.": unreadable
            > _TOLERATED * (unreadable + self.inputs),
            f"The model is wrong on most clean {self.kind}s. Check the folders' names, the labels and the "
            "preprocessing.": clean < 0.5,
        }
        return [doubt for doubt, applies in doubts.items() if applies]

    def cautions(self) -> list[str]:
        """Each reason why the model may be weaker than its figure says."""
        worst, kind, budget = self.worst, self.kind, self.settings["max_passes"]
        blind = max(size.without_gradient for size in self.sizes)
        cautions = {
            f"This is an upper bound, at {budget:,} trials of each attack on each {kind}. "
            "A longer or better attack may fool more.": True,
            f"{worst.fooled_late:,} fell only in the second half of that budget, so a larger one "
            "(--max-passes) would probably lower the figure.": worst.fooled_late and worst.attacked_accuracy,
            f"For {blind:,} {kind}s that stayed right, the model gave no usable gradient. They met the "
            "weaker query attack alone, with both budgets. Audit the torch model itself if you can.": blind,
            f"Only examples that work in 8 of 10 {self.settings['conditions']} views count. An attacker who "
            "controls the exact input needs less (--conditions exact).": self.settings["conditions"]
            != "exact",
            "Other wrong answers than the target were not sought, and are easier to get.": self.target,
            f"{self.classes - self.classes_tested:,} of the model's {self.classes:,} classes were not "
            "tested.": self.classes_tested < self.classes,
            f"{len(self.left_out):,} files were left out.": self.left_out,
        }
        return [caution for caution, applies in cautions.items() if applies]

    def summary(self) -> str:
        return "\n".join(
            [
                f"input: {preprocessing(self.model)}",
                *(size.summary() for size in self.sizes),
                self.verdict(),
                *self.cautions(),
            ]
        )


def audits_table(files: Mapping[str, Path]) -> pd.DataFrame:
    """A row for each size of each named audit.json."""
    audits = {name: Audit.model_validate_json(file.read_bytes()) for name, file in files.items()}
    rows = [
        {
            "model": name,
            "inputs": audit.inputs,
            "max_passes": audit.settings["max_passes"],
            **size.model_dump(include={"size", *(f"{kind}_accuracy" for kind in (*KINDS, "certified"))}),
            **size.model_dump(include={"natural_share", "survival"}),
            **{
                f"{kind}_{end}": value
                for kind in KINDS
                for end, value in zip(("low", "high"), getattr(size, f"{kind}_interval"), strict=True)
            },
        }
        for name, audit in audits.items()
        for size in audit.sizes
    ]
    return pd.DataFrame(rows, columns=None if rows else ["model"])


def _rounded_up(share: float) -> int:
    return math.ceil(round(100 * share, 6))


def _share(values: pd.Series) -> float | None:
    return float(values.dropna().mean()) if values.notna().any() else None
