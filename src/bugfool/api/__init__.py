"""What users import, through `bugfool`: it checks arguments and calls down. The commands use it too."""

from bugfool.analysis.judging import natural_share
from bugfool.api.audio import attack_audio
from bugfool.api.auditing import audit, compare
from bugfool.api.batches import BatchResult, attack_batch
from bugfool.api.folders import attack_folder, attack_universal
from bugfool.api.hardening import harden
from bugfool.api.images import attack_image, smallest_patch
from bugfool.api.patches import apply_patch, print_patch
from bugfool.api.training import train_disguise
from bugfool.auditing.record import Audit
from bugfool.classifiers.base import ImageClassifier, SoundClassifier
from bugfool.classifiers.loading import load_image_classifier, load_sound_classifier
from bugfool.core.errors import InputError
from bugfool.output.folder import load_result, save_result
from bugfool.results.record import Result
from bugfool.verification.results import verify
