"""The stop signs that the classifier reads as Stop."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.classifiers.road_signs import PHOTOGRAPH_SIDE, load_road_signs
from bugfool.core.errors import InputError
from bugfool.core.pictures import fitted, open_picture, write_picture
from bugfool.datasets import gtsrb, stop_signs
from bugfool.datasets.standins import drawings
from bugfool.workflow.data import fetched
from bugfool.workflow.stored import write_tasks

with running(snakemake) as job:
    if job.recipe["real_data"]:
        images = {
            path.name: open_picture(path) for path in stop_signs.photographs(fetched(job.input.pictures))
        }
    else:
        images = {f"{n}.png": image for n, image in enumerate(drawings.stop_signs(8, PHOTOGRAPH_SIDE))}
    classifier, kept = load_road_signs(Path(job.input.classifier), job.device), []
    for name, image in images.items():
        picture = fitted(image, PHOTOGRAPH_SIDE, PHOTOGRAPH_SIDE)
        if classifier.classify(picture[None] / 255).argmax() == gtsrb.STOP:
            write_picture(job.folder / name, picture)
            kept.append(name)
    if not kept:
        raise InputError("the classifier reads no photograph as Stop; raise road_signs.classifier.steps")
    write_tasks(job, kept, [gtsrb.SPEED_LIMIT_80] * len(kept))
