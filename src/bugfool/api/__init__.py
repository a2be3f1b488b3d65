"""What users import, through `bugfool`. The commands are thin over it."""

from bugfool.api.applying import apply_patch
from bugfool.api.audio import attack_audio
from bugfool.api.auditing import audit
from bugfool.api.folders import attack_folder, attack_universal
from bugfool.api.hardening import harden
from bugfool.api.images import attack_image, smallest_patch
from bugfool.api.judging import natural_share
from bugfool.api.models import load_image_classifier, load_sound_classifier
from bugfool.api.printing import print_patch
from bugfool.api.saving import load_result, save_result
from bugfool.api.training import train_disguise
from bugfool.api.verifying import verify
from bugfool.attack.result import Result
from bugfool.auditing.record import Audit
from bugfool.classifiers.base import ImageClassifier, SoundClassifier
from bugfool.core.errors import InputError

__all__ = [
    "Audit",
    "ImageClassifier",
    "InputError",
    "Result",
    "SoundClassifier",
    "apply_patch",
    "attack_audio",
    "attack_folder",
    "attack_image",
    "attack_universal",
    "audit",
    "harden",
    "load_image_classifier",
    "load_result",
    "load_sound_classifier",
    "natural_share",
    "print_patch",
    "save_result",
    "smallest_patch",
    "train_disguise",
    "verify",
]
