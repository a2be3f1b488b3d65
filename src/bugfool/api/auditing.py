"""An audit of a labelled folder."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError
from torch import Tensor

from bugfool.api.audit_run import AuditProgress, Source, run_audit
from bugfool.api.disguises import PictureDisguise, SoundDisguise
from bugfool.api.images import Target
from bugfool.api.inputs import PathLike, Size, as_clip, as_image, patch_side
from bugfool.api.listing import Labelled, labelled_inputs
from bugfool.api.saving import Output, check_apart, claimed
from bugfool.auditing.record import Audit
from bugfool.auditing.threats import PictureThreat, SoundThreat, Threat
from bugfool.classifiers.base import Classifier, ImageClassifier, SoundClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable
from bugfool.core.names import DefenceName
from bugfool.core.settings import SMALLEST_PATCH, AuditSettings, ConditionsName

_USUAL_SIZES, _USUAL_LEVELS = ("10%", "20%", "30%"), ("30dB", "20dB", "10dB")
_TARGETED_PASSES = 1000


class AuditOptions(TypedDict, total=False):
    sizes: Size | Sequence[Size] | None
    target: Target
    conditions: ConditionsName
    defence: DefenceName | None
    disguise: PathLike | None
    max_passes: int | None
    seed: int
    judge: bool
    progress: AuditProgress | None


class Auditor:
    """A classifier and options, checked and loaded before any work."""

    def __init__(self, classifier: Classifier, options: AuditOptions) -> None:
        if not isinstance(classifier, ImageClassifier | SoundClassifier):
            raise InputError(
                "wrap the model first, as in ImageClassifier(model, size=224, mean=..., std=...)"
            )
        self.classifier, self.progress = classifier, options.get("progress")
        self.settings = _settings(options, classifier)
        path, judge = options.get("disguise"), options.get("judge", True)
        path = Path(path) if path else None
        self.disguise: PictureDisguise | SoundDisguise
        with refusing("bad size", ValidationError):
            if isinstance(classifier, ImageClassifier):
                self.disguise = PictureDisguise(path, classifier.device, judge=judge)
                self.threats = self._moths(classifier, self.disguise, _listed(options.get("sizes")))
            else:
                self.disguise = SoundDisguise(path, classifier, judge=judge)
                self.threats = self._birds(classifier, self.disguise, _listed(options.get("sizes")))
        if len({threat.amount for threat in self.threats}) < len(self.threats):
            raise InputError(f"two of the sizes are the same number of {self.threats[0].UNIT}")

    def _moths(
        self, classifier: ImageClassifier, disguise: PictureDisguise, sizes: list[Size]
    ) -> list[Threat]:
        sizes = sizes or [size for size in _USUAL_SIZES if patch_side(size, classifier) >= SMALLEST_PATCH]
        judge = partial(disguise.judging.verdicts, grey=classifier.channels == 1)
        threats: list[Threat] = []
        for size in sizes or _USUAL_SIZES[-1:]:
            side, most = patch_side(size, classifier), min(classifier.shape[1:])
            if not SMALLEST_PATCH <= side <= most:
                raise InputError(
                    f"a size of {size} is {side} px, but must be from {SMALLEST_PATCH} to {most}"
                )
            name = str(size) if str(size).endswith("%") else f"{side}px"
            threats.append(
                PictureThreat(
                    classifier,
                    name,
                    side,
                    self.settings,
                    disguise.source,
                    None if disguise.judging.why_not else judge,
                )
            )
        return threats

    def _birds(
        self, classifier: SoundClassifier, disguise: SoundDisguise, levels: list[Size]
    ) -> list[Threat]:
        if self.settings.defence:
            raise InputError("the defences are for pictures, not sound")
        with refusing("for sound, a size is the decibels below the clip, as 20dB", ValueError):
            ratios = [float(str(level).lower().removesuffix("db")) for level in levels or _USUAL_LEVELS]
        judge = None if disguise.judging.why_not else disguise.judging.verdicts
        return [
            SoundThreat(classifier, f"{snr:g}dB", snr, self.settings, disguise.source, judge)
            for snr in ratios
        ]

    def listed(self, folder: Path) -> Labelled:
        return labelled_inputs(folder, self.threats[0].NOUN, self.classifier.labels)

    def read(self, path: Path) -> Tensor:
        """As the model gets it."""
        if isinstance(self.classifier, SoundClassifier):
            return as_clip(path, self.classifier)
        return self.classifier.framing(as_image(path), (self.classifier.shape[2], self.classifier.shape[1]))

    def sources(self, listed: Labelled) -> list[Source]:
        return [
            Source(printable(name), truth, partial(self.read, listed.folder / name))
            for name, truth in listed.classes.items()
        ]

    def run(
        self, sources: Sequence[Source], left_out: dict[str, str], output: Output, unreadable: int = 0
    ) -> Audit:
        facts = {"not_judged": self.disguise.judging.why_not, "disguise": self.disguise.description["source"]}
        facts["disguise_checksum"] = self.disguise.checksum
        return run_audit(
            self.threats, sources, left_out | self.disguise.left_out, facts, output, self.progress, unreadable
        )


def audit(
    classifier: Classifier,
    folder: PathLike,
    out: PathLike,
    *,
    replace: bool = False,
    **options: Unpack[AuditOptions],
) -> Audit:
    """Attack every input of a labelled folder at each size, and write a report. It resumes."""
    check_apart(Path(folder), Path(out))
    with claimed(Path(out), replace) as output:
        auditor = Auditor(classifier, options)
        listed = auditor.listed(Path(folder))
        return auditor.run(auditor.sources(listed), listed.left_out, output, listed.unreadable)


def _settings(options: AuditOptions, classifier: Classifier) -> AuditSettings:
    others = {"sizes", "disguise", "judge", "progress"}
    stated: dict[str, Any] = {key: v for key, v in options.items() if key not in others and v is not None}
    if "target" in stated:
        stated = {
            "max_passes": _TARGETED_PASSES,
            **stated,
            "target": find_class(classifier.labels, stated["target"]),
        }
    with refusing("bad setting", ValidationError):
        return AuditSettings(**stated)


def _listed(sizes: Size | Sequence[Size] | None) -> list[Size]:
    if isinstance(sizes, str):
        joined = re.sub(r"\s+(?=%|px|db)", "", sizes, flags=re.IGNORECASE)
        return [size for size in re.split(r"[\s,;]+", joined) if size]
    return [sizes] if isinstance(sizes, int | float) else list(sizes or [])
