"""The paper's method on one spoken word: a WaveGAN learns to sing and to fool the classifier at once."""

from bugfool.workflow.job import running

from bugfool.attacks.gan import AdversarialGan
from bugfool.attacks.tasks import song_task
from bugfool.core.device import seeded
from bugfool.core.settings import PaperSoundSettings
from bugfool.core.sound import read_sound
from bugfool.generators.wavegan import wave_game
from bugfool.workflow.speech import load_classifier
from bugfool.workflow.stored import read_items, read_task, store_attack

with running(snakemake) as job:
    (path, target), settings = read_task(job), job.settings(PaperSoundSettings)
    clip = read_sound(path)  # the paper's chirp lasts as long, so it has no start to search for
    task = song_task(load_classifier(job), clip[None], target, settings.conditions, length=len(clip))
    with seeded(settings.seed, job.device):
        game = wave_game(read_items(job.input.birds), settings.width, job.device, settings.critic_width)
    store_attack(job, task, AdversarialGan, settings, game)
