"""Attacks on a spoken clip."""

from pathlib import Path
from typing import Literal

from bugfool.api.disguises import SoundDisguise
from bugfool.api.images import Target
from bugfool.api.inputs import PathLike, Sound, as_clip, checked, usual_method
from bugfool.attack.loop import Progress, Watch
from bugfool.attack.result import Result
from bugfool.classifiers.base import SoundClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError
from bugfool.core.settings import ConditionsName, FastSoundSettings, QuerySoundSettings, fast_batch
from bugfool.methods import fast_sound, query_sound
from bugfool.methods.song import song_task


def attack_audio(
    classifier: SoundClassifier,
    clip: Sound,
    target: Target,
    *,
    label: Target = None,
    disguise: PathLike | None = None,
    snr: float = 20.0,
    method: Literal["fast", "query"] | None = None,
    examples: int = 10,
    conditions: ConditionsName = "digital",
    seed: int = 0,
    max_passes: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find birdsong, `snr` dB below the clip, that makes `classifier` hear `target`."""
    if not isinstance(classifier, SoundClassifier):
        raise InputError("wrap the model first, as in SoundClassifier(model, samples=16000, rate=16000)")
    if method not in (None, "fast", "query"):
        raise InputError(f"the method for sound must be fast or query, not {method!r}")
    stated = {
        "snr": snr,
        "examples": examples,
        "conditions": conditions,
        "seed": seed,
        "max_passes": max_passes,
    }
    by_scores = checked(QuerySoundSettings, 2, **stated)
    index, truth = (
        None if named is None else find_class(classifier.labels, named) for named in (target, label)
    )
    samples, birds = (
        as_clip(clip, classifier),
        SoundDisguise(Path(disguise) if disguise else None, classifier),
    )
    task = song_task(classifier, samples[None], index, conditions, truth)
    if (method or usual_method(task)) == "query":
        result = query_sound.attack(task, by_scores, birds.source, Watch(progress))
    else:
        settings = checked(FastSoundSettings, fast_batch(classifier.device.type), **stated)
        result = fast_sound.attack(task, settings, birds.source, Watch(progress))
    result.record.disguise |= birds.description
    result.record.left_out = birds.left_out
    birds.judging.record(result)
    return result
