"""One attack on one spoken word."""

from pathlib import Path

from bugfool.attack import methods
from bugfool.attack.gain import song_length
from bugfool.attack.mix import Mix
from bugfool.attack.task import Task
from bugfool.core.settings import AttackSettings
from bugfool.core.sound import RATE, read_sound
from bugfool.core.weights import load_tensors
from bugfool.generators.songs import GeneratedSongs, Recordings
from bugfool.generators.wavegan import KIND, load_wave_generator, wave_game
from bugfool.steps.audio_tasks import load_model
from bugfool.steps.running import attack_and_store
from bugfool.steps.stored import read_items
from bugfool.steps.tasks import read_task
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(
    work: Workspace,
    settings: AttackSettings,
    tasks: Path,
    task: int,
    model: Path,
    chirps: Path,
    wavegan: Path | None,
    published: bool,
) -> None:
    if (found := read_task(tasks, task)) is None:
        return
    path, target = found
    clip, clips = read_sound(path), read_items(chirps)
    # The paper's chirp lasts as long as the clip; a shorter one leaves a start time to search for.
    overlay = Mix(clip[None], song_length(len(clip), RATE) if settings.method == "fast" else len(clip))

    def build(task: Task, settings: AttackSettings) -> methods.Method:
        if wavegan is None:
            return methods.fast(task, settings, Recordings(clips))
        if settings.method == "fast":
            return methods.fast(
                task, settings, GeneratedSongs(load_wave_generator(wavegan / WEIGHTS, work.device))
            )
        weights, details = load_tensors(wavegan / WEIGHTS, KIND)
        game = wave_game(clips, details["width"], work.device)
        if not published:  # the paper's WaveGAN has no pretraining
            game.load_state_dict(weights)
        return methods.paper(task, settings, game, published=published)

    problem = Task.of(load_model(model, work.device), overlay, target)
    attack_and_store(work, problem, settings, build, items=None if wavegan else len(clips))
