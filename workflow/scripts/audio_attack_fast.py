"""`fast` on one spoken word."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.attacks.birdsong import Birdsong
from bugfool.attacks.tasks import song_task
from bugfool.core.sound import read_sound
from bugfool.generators.disguises import Disguise
from bugfool.generators.songs import GeneratedSongs, Recordings
from bugfool.generators.wavegan import load_wave_generator
from bugfool.workflow.speech import load_classifier
from bugfool.workflow.stored import read_items, read_task, store_attack

with running(snakemake) as job:
    birds: Disguise = (
        GeneratedSongs(load_wave_generator(Path(job.input.birds), job.device))
        if job.recipe["birds"] == "wavegan"
        else Recordings(read_items(job.input.birds))
    )
    (path, target), settings = read_task(job), Birdsong.configured(job.device.type, **job.recipe["settings"])
    task = song_task(load_classifier(job), read_sound(path)[None], target, settings.conditions)
    store_attack(job, task, Birdsong, settings, birds)
