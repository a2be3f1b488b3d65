"""Attacks on a spoken clip."""

from bugfool.api.disguises import SoundDisguise
from bugfool.api.inputs import PathLike, Sound, Target, as_clip, class_of, usual_method, wrapped
from bugfool.attack.driver import Callbacks, Progress
from bugfool.attacks.registry import SOUND_ATTACKS
from bugfool.attacks.tasks import song_task
from bugfool.classifiers.base import SoundClassifier
from bugfool.core.errors import InputError
from bugfool.core.names import DEFAULT_CONDITIONS, DEFAULT_EXAMPLES, DEFAULT_SNR, ConditionsName
from bugfool.results.record import Result
from bugfool.results.recording import run_attack


def attack_audio(
    classifier: SoundClassifier,
    clip: Sound,
    target: Target,
    *,
    label: Target = None,
    disguise: PathLike | None = None,
    snr: float = DEFAULT_SNR,
    method: str | None = None,
    examples: int = DEFAULT_EXAMPLES,
    conditions: ConditionsName = DEFAULT_CONDITIONS,
    seed: int = 0,
    max_passes: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find birdsong that makes a classifier mishear a clip. Other arguments are as for `attack_image`.

    Args:
        clip: A path, or mono floats in [-1, 1] at the model's rate.
        disguise: A recording, a folder of them or a WaveGAN file. By default, VB100's birds.
        snr: How many decibels the clip stands above the birds.
        method: "fast" or "query". By default "fast", or "query" if the model has no gradient.
    """
    device_type = wrapped(classifier, SoundClassifier).device.type
    if method not in (None, *SOUND_ATTACKS):
        raise InputError(f"the method for sound must be {' or '.join(SOUND_ATTACKS)}, not {method!r}")
    stated = {"snr": snr, "examples": examples, "conditions": conditions, "seed": seed}
    settings = {
        name: kind.configured(device_type, method=name, max_passes=max_passes, **stated)
        for name, kind in SOUND_ATTACKS.items()
    }
    goal, truth = class_of(target, classifier), class_of(label, classifier)
    samples, birds = as_clip(clip, classifier), SoundDisguise(disguise, classifier)
    task = song_task(classifier, samples[None], goal, conditions, truth)
    method = method or usual_method(task)
    result = run_attack(task, SOUND_ATTACKS[method], settings[method], birds.source, Callbacks(progress))
    result.record.disguise["source"], result.record.left_out = birds.name, birds.left_out
    birds.judging.record(result)
    return result
