"""Audits of a labelled folder or data set."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pandas as pd
from pydantic import ValidationError

from bugfool.api.disguises import PictureDisguise, SoundDisguise
from bugfool.api.inputs import PathLike, Size, Target, check_new_file, patch_side, wrapped
from bugfool.api.labelled import Data, labelled_sources
from bugfool.auditing.comparison import write_comparison
from bugfool.auditing.record import Audit
from bugfool.auditing.run import AuditProgress, Estimate, run_audit
from bugfool.auditing.sources import Sources
from bugfool.auditing.threats import Threat
from bugfool.classifiers.base import Classifier, ImageClassifier, SoundClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError, refusing
from bugfool.core.names import ConditionsName, DefenceName
from bugfool.core.settings import SMALLEST_PATCH, AuditSettings, SoundSettings
from bugfool.defences.defended import behind
from bugfool.output.folder import Output, check_apart, claimed

_USUAL_SIZES, _USUAL_LEVELS = ("10%", "20%", "30%"), ("30dB", "20dB", "10dB")
_TARGETED_PASSES = 1000


class AuditOptions(TypedDict, total=False):
    sizes: Size | Sequence[Size] | None
    target: Target
    conditions: ConditionsName | None
    defence: DefenceName | None
    disguise: PathLike | None
    max_passes: int | None
    sample: int | None
    minutes: float | None
    seed: int
    judge: bool
    progress: AuditProgress | None
    estimate: Estimate | None


def audit(
    classifier: Classifier,
    folder: Data,
    out: PathLike,
    *,
    replace: bool = False,
    **options: Unpack[AuditOptions],
) -> Audit:
    """Measure a model's robust accuracy on labelled inputs, and write a report. An interrupted call resumes.

    Args:
        classifier: An ImageClassifier or a SoundClassifier.
        folder: A folder with a subfolder for each class, or a torch Dataset of (input, label) pairs.
        out: A new or empty folder for the report, the table and the examples.
        replace: Whether to replace an earlier audit in `out`.
        sizes: Patch sides in pixels, or as shares like "10%". For sound, decibels below the clip.
        target: The only wrong answer that counts. By default, any does.
        conditions: What an example must survive. By default, both "exact" and "digital" are measured.
        defence: "jpeg", "lgs" or "patchcleanser", to put in front of the model.
        disguise: As for `attack_image` or `attack_audio`.
        max_passes: The model evaluations of each attack, on each input and size.
        sample: End after this many inputs, drawn at random from each class in proportion.
        minutes: End after about this long.
        seed: Decides the order of the inputs, and the attacks.
        judge: Whether to measure the natural share.
        progress: Called with the inputs that are done, and their total.
        estimate: Called with the robust accuracy so far.
    """
    if isinstance(folder, str | Path):
        check_apart(Path(folder), Path(out))
    with claimed(Path(out), replace) as output:
        return Auditor(classifier, options).run(labelled_sources(folder, classifier), output)


def compare(audits: Sequence[PathLike], out: PathLike, *, replace: bool = False) -> pd.DataFrame:
    """Put audits side by side on one page, and return its table. Those that cannot be compared are refused.

    Args:
        audits: The folders of two or more audits of the same inputs.
        out: The .html file to write.
        replace: Whether to replace that file if it exists.
    """
    check_new_file(Path(out), ".html", replace)
    return write_comparison([Path(folder) for folder in audits], Path(out))


class Auditor:
    """A classifier and options, checked and loaded before any work."""

    def __init__(self, classifier: Classifier, options: AuditOptions) -> None:
        self.progress, self.estimate = options.get("progress"), options.get("estimate")
        sizes = _listed(options.get("sizes"))
        self.settings = _settings(options, wrapped(classifier, ImageClassifier, SoundClassifier))
        named, judge = options.get("disguise"), options.get("judge", True)
        self.disguise: PictureDisguise | SoundDisguise
        if isinstance(classifier, SoundClassifier):
            self.disguise = SoundDisguise(named, classifier, judge=judge)
            amounts = _levels(sizes)
            verdicts = self.disguise.judging.verdicts
        elif isinstance(classifier, ImageClassifier):
            amounts = _sides(sizes, classifier)
            self.disguise = PictureDisguise(named, classifier.device, judge=judge)
            verdicts = partial(self.disguise.judging.verdicts, grey=classifier.channels == 1)
        if len({amount for _, amount in amounts}) < len(amounts):
            raise InputError("two of the sizes are the same number of pixels or decibels")
        judged = None if self.disguise.judging.why_not else verdicts
        self.threats = []
        for name, amount in amounts:
            model = behind(self.settings.defence, classifier, int(amount))
            self.threats.append(Threat(model, name, amount, self.settings, self.disguise.source, judged))

    def run(self, sources: Sources, output: Output) -> Audit:
        disguise = self.disguise
        facts: dict[str, Any] = {"disguise": disguise.name, "disguise_checksum": disguise.checksum}
        facts |= {"not_judged": disguise.judging.why_not}
        sources.left_out.update(disguise.left_out)
        return run_audit(self.threats, sources, facts, output, self.progress, self.estimate)


def _sides(sizes: list[Size], classifier: ImageClassifier) -> list[tuple[str, float]]:
    sizes = sizes or [size for size in _USUAL_SIZES if patch_side(size, classifier) >= SMALLEST_PATCH]
    sides = [(size, patch_side(size, classifier)) for size in sizes or _USUAL_SIZES[-1:]]
    most = min(classifier.shape[1:])
    for size, side in sides:
        if not SMALLEST_PATCH <= side <= most or side % 1:
            raise InputError(
                f"a size of {size} is {side} px, but must be a whole number from {SMALLEST_PATCH} to {most}"
            )
    return [(str(size) if str(size).endswith("%") else f"{side}px", side) for size, side in sides]


def _levels(levels: list[Size]) -> list[tuple[str, float]]:
    with refusing("for sound, a size is the decibels below the clip, as 20dB", ValueError):
        ratios = [float(str(level).lower().removesuffix("db")) for level in levels or _USUAL_LEVELS]
        checked = (SoundSettings(method="", batch=2, max_passes=1, snr=snr).snr for snr in ratios)
        return [(f"{snr:g}dB", snr) for snr in checked]


def _settings(options: AuditOptions, classifier: Classifier) -> AuditSettings:
    others = {"sizes", "disguise", "judge", "progress", "estimate"}
    stated: dict[str, Any] = {key: v for key, v in options.items() if key not in others and v is not None}
    if "target" in stated:
        stated["target"] = find_class(classifier.labels, stated["target"])
        stated.setdefault("max_passes", _TARGETED_PASSES)
    with refusing("bad setting", ValidationError):
        return AuditSettings(**stated)


def _listed(sizes: Size | Sequence[Size] | None) -> list[Size]:
    if isinstance(sizes, str):
        joined = re.sub(r"\s+(?=%|px|db)", "", sizes, flags=re.IGNORECASE)
        return [size for size in re.split(r"[\s,;]+", joined) if size]
    return [sizes] if isinstance(sizes, int | float) else list(sizes or [])
