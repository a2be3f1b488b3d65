"""`fast` for sound: crops of birdsong under a smooth gain."""

from bugfool.attack.loop import UNWATCHED, Watch, run_attack
from bugfool.attack.method import Method, log_odds_loss
from bugfool.attack.mix import Mix
from bugfool.attack.placement import RankPepg
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.core.settings import FastSoundSettings
from bugfool.generators.disguises import Disguise
from bugfool.methods.gain import Gain, LastingGain
from bugfool.methods.song import song_norm

_PATIENCE = 400


def attack(task: Task, settings: FastSoundSettings, disguise: Disguise, watch: Watch = UNWATCHED) -> Result:
    """For a `song_task`."""
    return run_attack(task, settings, lambda: assemble(task, settings, disguise), watch)


def assemble(task: Task, settings: FastSoundSettings, disguise: Disguise) -> Method:
    task.require_gradient()
    overlay, norm = task.overlay, song_norm(task, settings.snr)
    assert isinstance(overlay, Mix)
    return Method(
        (Gain if task.conditions.is_exact else LastingGain)(
            disguise, overlay.size, settings.batch, norm, task.classifier.device
        ),
        RankPepg(overlay.start()),
        log_odds_loss,
        patience=_PATIENCE,
        facts={"items": disguise.items},
    )
