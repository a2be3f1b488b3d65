"""audit.json: the rows of an audit as a few figures, and in words."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, model_validator

from bugfool.analysis.intervals import Interval, share_interval
from bugfool.auditing.examination import SURVIVAL_SAMPLES, conditions_of
from bugfool.auditing.threats import Threat
from bugfool.classifiers.base import preprocessing
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import sha256
from bugfool.results.record import InnerPath

FORMAT = 2
AUDIT, TABLE = "audit.json", "pictures.csv"
SAFE = ("not fooled", "certified")
COLUMNS = ["file", "class", "size", "clean", "outcome", "read_as", "trials", "natural", "survival", "example"]
_KINDS = ("clean", "untouched", "attacked")  # of accuracy
_TOLERATED = 0.05  # of the inputs
_FEWEST = 10  # inputs, unless the user chose fewer
_FRACTIONS = {5: "a twentieth", 10: "a tenth", 20: "a fifth", 25: "a quarter", 33: "a third", 50: "half"}


def is_fooled(outcomes: pd.Series) -> pd.Series:
    return ~outcomes.isin([*SAFE, "wrong when clean"])


def accuracies(rows: pd.DataFrame, conditions: list[str]) -> dict[str, Any]:
    """The fields of a `SizeRecord` that follow from the outcomes at its size."""
    right = {
        "clean": rows.outcome != "wrong when clean",
        "untouched": ~rows.outcome.isin(["wrong when clean", "untouched"]),
        "attacked": rows.outcome.isin(SAFE),
    }
    return {
        **{f"{name}_accuracy": each.mean() for name, each in right.items()},
        **{f"{name}_interval": share_interval(each.sum(), len(rows)) for name, each in right.items()},
        "by_conditions": {name: stays_right(rows, name).mean() for name in conditions},
        "square_accuracy": stays_right(rows, "square").mean() if "square_outcome" in rows else None,
    }


def stays_right(rows: pd.DataFrame, conditions: str) -> pd.Series:
    """The first conditions of an audit have no prefix."""
    return rows.get(f"{conditions}_outcome", rows.outcome).isin(SAFE)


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
    by_conditions: dict[str, float] = {}
    square_accuracy: float | None = None
    undefended_accuracy: float | None
    certified_accuracy: float | None
    fooled: dict[str, int]
    fooled_late: int
    without_gradient: int
    natural_share: float | None
    survival: float | None
    survival_views: int
    natural_shares: dict[str, float | None] = {}
    survivals: dict[str, float | None] = {}

    @classmethod
    def of(cls, threat: Threat, table: pd.DataFrame) -> "SizeRecord":
        rows = table[table["size"] == threat.name]
        outcome, fooled = rows.outcome, rows.outcome[is_fooled(rows.outcome)]
        prefixes = {name: f"{name}_" * bool(n) for n, name in enumerate(conditions_of(threat.settings))}
        blind = outcome.isin(SAFE) & rows.reindex(columns=["no_gradient"]).no_gradient.notna()
        certifies = threat.settings.defence == "patchcleanser"

        def mean(column: str) -> float | None:
            values = rows[column].dropna() if column in rows else []
            return float(np.mean(values)) if len(values) else None

        return cls(
            size=threat.name,
            amount=threat.amount,
            unit="dB" if threat.hears else "px",
            **accuracies(rows, conditions_of(threat.settings)),
            undefended_accuracy=mean("right_undefended"),
            certified_accuracy=(outcome == "certified").mean() if certifies else None,
            fooled=dict.fromkeys(["untouched", "gradient", "query"], 0) | fooled.value_counts().to_dict(),
            fooled_late=((outcome != "untouched") & (rows.trials > threat.settings.max_passes / 2)).sum(),
            without_gradient=blind.sum(),
            natural_share=mean("natural"),
            survival=mean("survival"),
            survival_views=SURVIVAL_SAMPLES * len(fooled),
            natural_shares={name: mean(f"{prefix}natural") for name, prefix in prefixes.items()},
            survivals={name: mean(f"{prefix}survival") for name, prefix in prefixes.items()},
        )

    @property
    def label(self) -> str:
        plain = f"{self.amount:g} {self.unit}"
        return f"{self.size} ({plain})" if self.size.endswith("%") else plain

    @property
    def strength(self) -> float:
        return -self.amount if self.unit == "dB" else self.amount

    def figures(self) -> dict[str, str]:
        """Each figure that was measured, by its name."""
        shares = {
            "clean, without the defence": self.undefended_accuracy,
            "clean accuracy": self.clean_accuracy,
            "robust accuracy, at most": self.attacked_accuracy,
            "  95% interval": None,
            "certified accuracy": self.certified_accuracy,
        }
        for name, accuracy in self.by_conditions.items():
            shares[f"{name}: accuracy"] = accuracy
            shares[f"{name}: natural share"] = self.natural_shares[name]
            shares[f"{name}: survival"] = self.survivals[name]
        shares |= {"unoptimised: accuracy": self.untouched_accuracy, "square: accuracy": self.square_accuracy}
        figures = {name: "-" if share is None else f"{share:.1%}" for name, share in shares.items()}
        return figures | {"  95% interval": "{:.0%} to {:.0%}".format(*self.attacked_interval)}

    def summary(self) -> str:
        interval = "{:.1%} to {:.1%}".format(*self.attacked_interval)
        robust = f"robust accuracy at most {self.attacked_accuracy:.1%} ({interval})"
        return f"{self.label}: clean accuracy {self.clean_accuracy:.1%}; {robust}"


def side_by_side(sizes: Mapping[str, SizeRecord]) -> str:
    """A table for a terminal, with a column for each of these."""
    table = pd.DataFrame({name: size.figures() for name, size in sizes.items()})
    return table[(table != "-").any(axis=1)].to_string(col_space=13)


class Audit(BaseModel):
    """docs/audit.md describes each field. Format 1 lacks those that have a default."""

    format: int = FORMAT
    kind: str  # "picture" or "clip"
    date: str | None = None
    origin: str | None = None
    inputs: int
    available: int = 0
    classes_tested: int
    classes: int
    labels: list[str] = []
    sizes: list[SizeRecord]
    inconclusive: list[str] = []  # each reason why the figures cannot be trusted
    untouched_trials: int
    target: str | None
    white_box: bool = True
    not_judged: str | None
    left_out: dict[str, str]
    seconds: float
    model: dict[str, Any]
    weights_checksum: str | None = None
    disguise: str
    disguise_checksum: str | None = None
    settings: dict[str, Any]
    versions: dict[str, str | None]
    hardware: dict[str, str | int]
    files: dict[InnerPath, str] = {}  # the SHA-256 of each

    @model_validator(mode="after")
    def _from_format_1(self) -> Self:
        self.available = self.available or self.inputs
        for size in (size for size in self.sizes if not size.by_conditions):
            name = self.settings["conditions"]
            size.by_conditions, size.survivals = {name: size.attacked_accuracy}, {name: size.survival}
            size.natural_shares = {name: size.natural_share}
        return self

    @property
    def worst(self) -> SizeRecord:
        """Of sizes that tie, the least noticeable."""
        return min(self.sizes, key=lambda s: (s.attacked_accuracy, s.strength))

    @property
    def conditions(self) -> list[str]:
        return list(self.sizes[0].by_conditions)

    def counts(self, size: SizeRecord) -> tuple[int, int]:
        """The inputs that were fooled, of those that are right when clean."""
        right = round(size.clean_accuracy * self.inputs)
        return right - round(size.attacked_accuracy * self.inputs), right

    def threat_in_words(self, size: SizeRecord) -> str:
        if self.kind == "clip":
            return f"Birdsong {size.amount:g} dB below the sound"
        _, height, width = self.model["shape"]
        as_given = size.size.endswith("%") and width <= height  # it is a share of the shorter side
        percent = round(float(size.size[:-1]) if as_given else 100 * size.amount / width)
        thing = {"moths": "moth", "square": "square"}.get(self.disguise, "patch")
        return f"A {thing} {_FRACTIONS.get(percent, f'{percent}%')} as wide as the picture"

    def verdict(self) -> str:
        if self.inconclusive:
            return " ".join(["This audit is inconclusive.", *self.inconclusive])
        fooled, right = self.counts(self.worst)
        some = "all" if fooled == right else f"{fooled:,} of the" if fooled else "none of the"
        inputs = f"the one {self.kind}" if right == 1 else f"{some} {right:,} {self.kind}s"
        make, fool = ("did not make", "did not fool") if (fooled, right) == (0, 1) else ("made", "fooled")
        effect = f'{make} the model answer "{self.target}" for' if self.target else f"{fool} the model on"
        blind = "" if self.white_box else ", in an attack that saw only its answers"
        return f"{self.threat_in_words(self.worst)} {effect} {inputs} that it normally gets right{blind}."

    def doubts(self, unreadable: int) -> list[str]:
        """What `inconclusive` holds. A model that only answers queries is audited as such."""
        masked = max(size.without_gradient for size in self.sizes)
        total = unreadable + self.inputs
        clean = max(size.undefended_accuracy or size.clean_accuracy for size in self.sizes)
        doubts = {
            f"The model's gradient was missing or did not help on {masked:,} {self.kind}s that stayed "
            "right, so the strongest attack could not work (gradient masking). Audit it without the layers "
            "that hide the gradient.": self.white_box and masked > _TOLERATED * self.inputs,
            f"{unreadable:,} of {total:,} {self.kind}s could not be read.": unreadable > _TOLERATED * total,
            f"The model is wrong on most clean {self.kind}s. Check the folders' names, the labels and the "
            "preprocessing.": clean < 0.5,
            f"The time ran out after {self.inputs} of {self.available:,} {self.kind}s, which are too few. "
            "Allow more --minutes.": self.inputs
            < min(_FEWEST, self.settings["sample"] or _FEWEST, self.available),
        }
        return [doubt for doubt, applies in doubts.items() if applies]

    def cautions(self) -> list[str]:
        """Each reason why the model may be weaker than its figure says."""
        worst, kind, budget = self.worst, self.kind, self.settings["max_passes"]
        blind = max(size.without_gradient for size in self.sizes)
        conditions = self.conditions[0]
        cautions = {
            f"Each attack had up to {budget:,} tries on each {kind}. A longer or better one may fool more, "
            "so every accuracy under attack is an upper bound.": True,
            f"The audit ended early, after a random sample of {self.inputs:,} of the {self.available:,} "
            f"{kind}s. The intervals allow for that.": self.inputs < self.available,
            f"{worst.fooled_late:,} fell only in the second half of that budget, so a larger one "
            "(--max-passes) would probably lower the figure.": worst.fooled_late and worst.attacked_accuracy,
            f"For {blind:,} {kind}s that stayed right, the model gave no usable gradient. They met the "
            "weaker query attack alone, with both budgets. Audit the torch model itself if you can.": blind,
            f"Only examples that survive 8 of 10 {conditions} changes count. An attacker who "
            "controls the exact input needs less (--conditions exact).": conditions != "exact",
            "Other wrong answers than the target were not sought, and are easier to get.": self.target,
            f"{self.classes - self.classes_tested:,} of the model's {self.classes:,} classes were not "
            "tested.": self.classes_tested < self.classes,
            f"Files that were left out: {len(self.left_out):,}.": self.left_out,
        }
        return [caution for caution, applies in cautions.items() if applies]

    def summary(self) -> str:
        table = side_by_side({size.label: size for size in self.sizes})
        notes = (f"- {caution}" for caution in self.cautions())
        return "\n".join([f"input: {preprocessing(self.model)}", table, "", self.verdict(), *notes])


def read_audit(folder: Path) -> Audit:
    with refusing(f"cannot read {folder / AUDIT}", OSError, ValueError, KeyError):
        audit = Audit.model_validate_json((folder / AUDIT).read_bytes())
    if audit.format > FORMAT:
        raise InputError(f"{folder} was written by a newer bugfool; upgrade to read it")
    return audit


def read_rows(folder: Path, audit: Audit) -> pd.DataFrame:
    """As text: a class may be called 007, or NA."""
    with refusing(f"cannot read {folder / TABLE}", OSError, ValueError):
        if sha256(folder / TABLE) != audit.files.get(TABLE):
            raise ValueError("it was changed after the audit")
        return pd.read_csv(folder / TABLE, dtype=str, keep_default_na=False)


def audits_table(files: Mapping[str, Path]) -> pd.DataFrame:
    """A row for each size of each named audit.json."""
    rows = []
    for name, file in files.items():
        audit = read_audit(file.parent)
        for size in audit.sizes:
            row = {"model": name, "inputs": audit.inputs, "max_passes": audit.settings["max_passes"]}
            row |= size.model_dump(include={"size", *(f"{kind}_accuracy" for kind in (*_KINDS, "certified"))})
            row |= size.model_dump(include={"natural_share", "survival"})
            for kind in _KINDS:
                row[f"{kind}_low"], row[f"{kind}_high"] = getattr(size, f"{kind}_interval")
            rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["model"])
